// One record for each rater: { rater, changed, answers, places }. Answers go by a question's wording, so two surveys
// never mix, and a new version of one keeps the ratings of every question that was not edited.

const PREFIX = "mentat-survey-1/";
const answerKey = (wording, repeat) => `${wording}/${repeat}`;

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
    return record.rater.id === id && record.answers && record.places ? record : null;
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

// False if the browser refuses. The tab's history entry then holds the record, which at least outlasts a reload.
function store(record) {
  let isKept = true;
  try {
    localStorage.setItem(PREFIX + record.rater.id, JSON.stringify(record));
  } catch {
    isKept = false;
  }
  if (!isKept || history.state?.id !== record.rater.id) markTab({ id: record.rater.id, record: isKept ? null : record });
  return isKept;
}

function markTab(state) {
  try {
    history.replaceState(state, "");
  } catch {
    // Safari limits how often this may be called. The next change tries again.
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
  const id = Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0"));
  return { rater: { id: id.join(""), name }, changed: 0, answers: {}, places: {} };
}

function answersTo(survey, record) {
  return survey.questions.flatMap(({ id, wording }) =>
    [0, 1].map((repeat) => record.answers[answerKey(wording, repeat)]).filter(Boolean)
      .map((answer) => ({ ...answer, question: id })));
}

function asFile(survey, record) {
  const { format, kind, title } = survey;
  const { rater, changed } = record;
  return JSON.stringify({ kind, format, bank: title, rater, changed, answers: answersTo(survey, record) }, null, 1);
}

// Throws on anything but a file that this page wrote.
function fromFile(survey, text) {
  const { kind, format, rater, changed, answers } = JSON.parse(text);
  const isWhole = typeof rater.id === "string" && typeof rater.name === "string" && Number.isInteger(changed)
    && answers.every((answer) => answer.patient && Object.values(answer.scores).every(isScore));
  if (kind !== survey.kind || format !== survey.format || !isWhole) throw new TypeError("not a ratings file");
  const byKey = Object.fromEntries(answers.map((answer) => [answerKey(answer.wording, answer.repeat), answer]));
  const loaded = { rater, changed, answers: byKey, places: {} };
  const latest = newest(loaded);
  return { ...latest, answers: { ...storedRecord(rater.id)?.answers, ...byKey, ...latest.answers } };
}

const isScore = (value) => Number.isInteger(value) && value >= 0 && value <= 100;
