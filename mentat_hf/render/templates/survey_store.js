// One record for each rater: { rater, changed, answers, places, rounds, locked }. Answers go by a question's wording, so
// two surveys never mix, and a new version of one keeps the ratings of every question that was not edited. `places` and
// `rounds` go by the survey's key. Surveys that are already out read and write the same records, without `rounds`.

const PREFIX = "mentat-survey-1/";
const answerKey = (wording, repeat) => `${wording}/${repeat}`;
const asHex = (bytes) => Array.from(new Uint8Array(bytes), (byte) => byte.toString(16).padStart(2, "0")).join("");

function storageWorks() {
  try {
    localStorage.setItem(PREFIX, "");
    localStorage.removeItem(PREFIX);
    return true;
  } catch {
    return false;
  }
}

function storedRecord(id) {
  try {
    const record = JSON.parse(localStorage.getItem(PREFIX + id));
    return record.rater.id === id && record.answers && record.places ? { rounds: {}, ...record } : null;
  } catch {
    return null;
  }
}

function storedRecords() {
  try {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
    return keys.map((key) => storedRecord(key.slice(PREFIX.length))).filter(Boolean);
  } catch {
    return [];
  }
}

// False if the browser refuses.
function store(record) {
  try {
    localStorage.setItem(PREFIX + record.rater.id, JSON.stringify(record));
    return true;
  } catch {
    return false;
  }
}

function unstore(record) {
  if (storedRecord(record.rater.id)) localStorage.removeItem(PREFIX + record.rater.id);
}

// Another tab may have changed the stored record.
function newest(record, id = record.rater.id) {
  const stored = storedRecord(id);
  return stored && (!record || stored.changed > record.changed) ? stored : record;
}

function newRecord(name) {
  return { rater: { id: asHex(crypto.getRandomValues(new Uint8Array(8))), name }, changed: 0, answers: {}, places: {}, rounds: {} };
}

function answersTo(survey, record) {
  return survey.questions.flatMap(({ id, wording }) =>
    [0, 1].map((repeat) => record.answers[answerKey(wording, repeat)]).filter(Boolean)
      .map((answer) => ({ ...answer, question: id })));
}

// What a browser keeps once a rater has finished: which questions they rated, so that a later round asks only
// for the others, and no score or comment for the next person at this computer to read.
function receiptOf(survey, record) {
  const receipt = structuredClone(record);
  for (const { wording, repeat } of answersTo(survey, record)) {
    const sent = isRated(record, { question: survey.questions.find((own) => own.wording === wording), repeat });
    Object.assign(receipt.answers[answerKey(wording, repeat)], { scores: {}, comment: "", changed: 0, sent });
  }
  delete receipt.places[survey.key];
  delete receipt.rounds[survey.key];
  return receipt;
}

function asFile(survey, record) {
  const { format, kind, title, key } = survey;
  const { rater, changed } = record;
  const about = { kind, format, bank: title, survey: key, round: record.rounds[key], rater, changed };
  return JSON.stringify({ ...about, answers: answersTo(survey, record) }, null, 1);
}

// The rater's file, encrypted so that only the organiser's key opens it. Each has a key of its own, and so needs no nonce.
async function asLockedFile(survey, record) {
  const { subtle } = crypto;
  const curve = { name: "ECDH", namedCurve: "P-256" };
  const organisers = await subtle.importKey("raw", new Uint8Array(survey.lock), curve, false, []);
  const own = await subtle.generateKey(curve, false, ["deriveBits"]);
  const shared = await subtle.deriveBits({ name: "ECDH", public: organisers }, own.privateKey, 256);
  const key = await subtle.importKey("raw", await subtle.digest("SHA-256", shared), "AES-GCM", false, ["encrypt"]);
  const text = new TextEncoder().encode(asFile(survey, record));
  const locked = await subtle.encrypt({ name: "AES-GCM", iv: new Uint8Array(12) }, key, text);
  const point = await subtle.exportKey("raw", own.publicKey);
  return JSON.stringify({ kind: survey.kind, format: survey.format, point: asHex(point), locked: asHex(locked) });
}

// Throws on anything but a file that a survey wrote.
function fromFile(survey, text) {
  const file = JSON.parse(text);
  const { rater, changed, answers } = file;
  const isWhole = typeof rater.id === "string" && typeof rater.name === "string" && Number.isInteger(changed)
    && answers.every((answer) => answer.patient && Object.values(answer.scores).every(isScore));
  if (file.kind !== survey.kind || file.format !== survey.format || !isWhole) throw new TypeError("not a ratings file");
  const byKey = Object.fromEntries(answers.map((answer) => [answerKey(answer.wording, answer.repeat), answer]));
  const round = Array.isArray(file.round?.wordings) ? file.round : null;
  const loaded = { rater, changed, answers: byKey, places: {}, rounds: file.survey === survey.key ? { [survey.key]: round } : {} };
  const stored = storedRecord(rater.id);
  if (!stored) return loaded;
  const [older, newer] = stored.changed > changed ? [loaded, stored] : [stored, loaded];
  const merged = { ...older.answers };
  for (const [key, answer] of Object.entries(newer.answers)) {
    if (!merged[key] || ratedWhen(answer) >= ratedWhen(merged[key])) merged[key] = answer;
  }
  return { ...newer, answers: merged, rounds: { ...older.rounds, ...newer.rounds }, locked: stored.locked };
}

// Each answer has its own time, so that a correction outlasts later work on a device that never saw it. One from an
// older survey has none, and ranks above only those that were never rated.
const ratedWhen = (answer) => answer.changed ?? 1;

const isScore = (value) => Number.isInteger(value) && value >= 0 && value <= 100;
