// The three screens. Text from the bank or a rater reaches the page only as textContent or a field's value.

const SETTLE = 600; // Milliseconds after a new screen in which taps do nothing. A double tap takes up to 500.
const part = (id) => document.getElementById(id);
const survey = JSON.parse(part("data").textContent);
let record = null;
let plan = [];
let place = 0;
let isKept = storageWorks();
let offeredAt = null; // The version of the last download, which the rater may have cancelled.
let savedAt = null; // The version that a file is known to hold.
let settling = null;

const countRated = (stored, turns) => turns.filter((turn) => isRated(stored, turn)).length;
const firstUnrated = () => plan.findIndex((turn) => !isRated(record, turn));
const isHere = (stored) => survey.key in stored.places || answersTo(survey, stored).length > 0;
const isLaterRound = (stored) => roundFor(survey, stored)?.showsAll === false;
const isFinished = () => plan.every((turn) => isRated(record, turn) || isSkipped(record, turn));
const toKeep = () => (savedAt === record.changed && isFinished() ? receiptOf(survey, record) : record);
const hasSent = () => answersTo(survey, record).some((answer) => answer.sent);
const questions = (count) => (count === 1 ? "1 question" : `${count} questions`);
const tidy = (name) => name.trim().replace(/\s+/g, " ");
const hasLetters = (name) => /[\p{L}\p{N}]/u.test(name);
// Marks stay: in many scripts a vowel sign or an accent is all that tells two names apart.
const bare = (name) => name.toLowerCase().normalize("NFKC").replace(/^dr[. ]|[^\p{L}\p{M}\p{N}]/gu, "");

function change(edit) {
  record = newest(record);
  record.changed = Math.max(Date.now(), record.changed + 1);
  edit(record);
  keep();
}

function keep() {
  isKept = store(toKeep());
  part("no-storage").hidden = isKept;
  if (!isKept) markTab("replaceState");
  else if (isFinished() && savedAt !== record.changed && crypto.subtle) lock(structuredClone(record));
}

// Once a rater has finished, only this tab can show their ratings. They may close it before they have a file, so the
// browser keeps one that is locked.
async function lock(finished) {
  if (answersTo(survey, finished).every((answer) => "sent" in answer)) return;
  const file = await asLockedFile(survey, finished);
  const stored = storedRecord(finished.rater.id);
  if (stored?.changed !== finished.changed || !(survey.key in stored.places)) return; // It was edited or removed since.
  store({ ...receiptOf(survey, finished), locked: [...(finished.locked ?? []), file] });
}

// Each screen is an entry of the tab's history, so the browser's Back goes to the last one. Where the browser keeps
// nothing, the entry holds the record too, which then at least outlasts a reload.
function markTab(method, isStart = false) {
  const state = isStart ? null : { id: record.rater.id, place, record: isKept ? null : toKeep() };
  try {
    history[method](state, "");
  } catch {
    // Safari limits how often this may be called. The next change tries again.
  }
}

function settle() {
  clearTimeout(settling);
  document.body.classList.add("settling");
  settling = setTimeout(() => document.body.classList.remove("settling"), SETTLE);
}

function showScreen(id) {
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== id;
  part("who").hidden = id === "start";
  part("who-name").textContent = record?.rater.name ?? "";
  part(id).querySelector("h1").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function knownRaters() {
  const others = storedRecords().filter((stored) => stored.rater.id !== record?.rater.id);
  const known = record ? [newest(record), ...others] : others;
  return known.filter(isHere).sort((one, other) => other.changed - one.changed);
}

function showStart() {
  const known = knownRaters();
  part("known").hidden = !known.length;
  part("known-raters").replaceChildren(...known.flatMap((stored) => {
    const turns = turnsFor(survey, stored);
    const rated = countRated(stored, turns);
    const skipped = turns.filter((turn) => isSkipped(stored, turn)).length;
    const left = `${turns.length - rated - skipped} new or reworded${skipped ? `, ${skipped} skipped` : ""}`;
    const button = document.createElement("button");
    button.disabled = !turns.length && answersTo(survey, stored).some((answer) => answer.sent);
    button.textContent = button.disabled
      ? `${stored.rater.name} has finished.`
      : `Continue as ${stored.rater.name} (${isLaterRound(stored) ? left : `${rated} of ${turns.length} rated`})`;
    button.addEventListener("click", () => continueAs(stored));
    return [button, ...(stored.locked ?? []).map((file, index) => lockedFileButton(stored, file, index + 1))];
  }));
  part("name").value = part("earlier").value = part("start-problem").textContent = "";
  showScreen("start");
}

function lockedFileButton(stored, file, number) {
  const button = document.createElement("button");
  const which = number > 1 ? ` (file ${number})` : "";
  button.textContent = `Save ${stored.rater.name}’s ratings${which}, if the organiser lacks them. Nobody else can open this file.`;
  button.addEventListener("click", () => download(stored, `-locked-${number}`, file));
  return button;
}

function continueAs(stored, saved = null) {
  const { name } = stored.rater;
  const warning = `Are you ${name}? Whatever you rate will count as ${name}’s, and can replace their ratings.`;
  if (confirm(`${warning}\n\nIf you are somebody else, cancel and start as a new rater.`)) enter(newest(stored), "pushState", saved);
}

function namesakeOf(name, id) {
  return knownRaters().find((stored) => stored.rater.id !== id && bare(stored.rater.name) === bare(name));
}

function begin() {
  const name = tidy(part("name").value);
  const namesake = namesakeOf(name);
  if (hasLetters(name) && !namesake) return enter(newRecord(name));
  if (namesake) showStart();
  part("name").value = name;
  part("start-problem").textContent = namesake
    ? `${namesake.rater.name} has already started here. If that is you, continue above. If not, add an initial.`
    : "Type your name first.";
  part("name").focus();
}

async function goOnFromFile() {
  let text, loaded;
  try {
    text = await part("earlier").files[0].text();
    loaded = fromFile(survey, text);
  } catch {
    part("start-problem").textContent = text?.includes('"locked"')
      ? "That file is locked, and only the organiser can open it."
      : "That is not a whole ratings file. Choose one whose name starts with ratings-.";
  }
  part("earlier").value = "";
  if (loaded && (isHere(loaded) || !Object.keys(loaded.answers).length)) continueAs(loaded, JSON.parse(text).changed);
  else if (loaded) part("start-problem").textContent = "That file is from another survey. Choose this survey's.";
}

function enter(stored, method = "pushState", saved = null) {
  if (stored !== record && !mayLeave()) return;
  if (stored !== record) savedAt = saved;
  record = { rounds: {}, ...stored };
  record.rounds[survey.key] = roundFor(survey, record);
  plan = turnsFor(survey, record);
  goTo(record.places[survey.key] ?? (firstUnrated() < 0 ? plan.length : firstUnrated()), method);
}

function goTo(wanted, method = "pushState") {
  place = Math.min(wanted, plan.length);
  record = newest(record);
  record.places[survey.key] = place;
  markTab(method);
  keep();
  if (place < plan.length) showQuestion(plan[place]);
  else showEnd();
  settle();
}

function followHistory() {
  if (record && history.state?.id === record.rater.id) return goTo(history.state.place ?? place, "replaceState");
  markTab("replaceState", true); // It is the start, or a screen of whoever rated here before.
  showStart();
}

// A rater who has met a patient keeps that patient, in the repeat and in a later version of the survey.
function caseOf(turn) {
  const met = [0, 1].map((repeat) => answerIn(record, { ...turn, repeat })?.patient.key).find(Boolean);
  return turn.question.cases.flat().find((patient) => patient.key === met) ?? turn.dealt;
}

function editAnswer(turn, edit) {
  const { stem, ...patient } = caseOf(turn);
  const { id, wording } = turn.question;
  const shown = turn.options.map((option) => option.key);
  const blank = { question: id, wording, repeat: turn.repeat, patient, shown, scores: {}, comment: "", changed: 0 };
  change((stored) => {
    const answer = (stored.answers[answerKey(wording, turn.repeat)] ??= blank);
    delete answer.sent;
    edit(answer);
  });
}

function editScores(turn, edit) {
  editAnswer(turn, (answer) => {
    const before = JSON.stringify(answer.scores);
    edit(answer.scores);
    if (JSON.stringify(answer.scores) !== before) answer.changed = record.changed;
  });
}

function showQuestion(turn) {
  const rate = (option) => (score) => {
    editScores(turn, (scores) => {
      if (score === undefined) delete scores[option.key];
      else scores[option.key] = score;
    });
    showProgress();
  };
  const answer = answerIn(record, turn);
  const isNew = roundFor(survey, record)?.wordings.includes(turn.question.wording);
  part("place").textContent = `Question ${place + 1} of ${plan.length}`;
  part("mark").textContent = isNew ? "New for you in this round, reworded, or skipped before. Please read it afresh." : "";
  part("mark").hidden = !isNew;
  part("stem").textContent = caseOf(turn).stem;
  part("options").replaceChildren(...turn.options.map((option, index) =>
    optionRow(option, index, answer?.scores[option.key], rate(option), () => part("next").focus())));
  part("comment").value = answer?.comment ?? "";
  part("comment").oninput = () => editAnswer(turn, (edited) => { edited.comment = part("comment").value; });
  part("back").hidden = place === 0;
  showProgress();
  showScreen("question");
}

function showProgress() {
  part("progress").max = plan.length;
  part("progress").value = countRated(record, plan);
  const isMistyped = document.querySelector("[aria-invalid=true]");
  part("problem").textContent = isMistyped ? "Type a whole number from 0 to 100." : "";
}

function next() {
  const unrated = document.querySelectorAll("#options .option:not(.rated) .number");
  if (!unrated.length) return goTo(place + 1);
  const count = unrated.length === 1 ? "One option has" : `${unrated.length} options have`;
  part("problem").textContent = `${count} no rating from 0 to 100. Give one, or choose Skip.`;
  unrated[0].focus();
  settle();
}

function skip() {
  const turn = plan[place];
  if (isRated(record, turn) && !confirm("Skipping removes your ratings of this question. To keep them, cancel and choose Next.")) return;
  editScores(turn, (scores) => {
    for (const key of Object.keys(scores)) delete scores[key];
  });
  goTo(place + 1);
}

function showEnd() {
  const isDone = firstUnrated() < 0;
  const rated = `You have rated ${countRated(record, plan)} of ${questions(plan.length)}`;
  part("tally").textContent = !plan.length ? "Nothing is new for you in this round" : isLaterRound(record) ? `${rated} in this round` : rated;
  part("advice").textContent = isDone
    ? "Thank you. One step is left: save your ratings, and send the file to the organiser."
    : "Save your ratings and send the file to the organiser. If you rate more later, send the new file too.";
  part("resume").textContent = isDone ? "Back" : "Go on rating";
  part("resume").hidden = !plan.length;
  part("review").hidden = !isLaterRound(record) || hasSent();
  part("signed").value = record.rater.name;
  part("as-text").value = asFile(survey, record);
  part("confirm").hidden = true;
  part("saved").textContent = part("name-problem").textContent = "";
  showScreen("end");
}

function review() {
  change((stored) => { stored.rounds[survey.key].showsAll = true; });
  plan = turnsFor(survey, record);
  goTo(0);
}

// Gives the file's name.
function download({ rater }, ending, content) {
  const words = [survey.title, rater.name].map((text) => (text.match(/[\p{L}\p{M}\p{N}]+/gu) ?? []).join("-"));
  const link = document.createElement("a");
  link.download = `ratings-${words.map((word) => [...word].slice(0, 24).join("")).join("-")}-${rater.id.slice(0, 6)}${ending}.json`;
  link.href = URL.createObjectURL(new Blob([content], { type: "application/json" }));
  link.click();
  return link.download;
}

function save() {
  record = newest(record);
  // A file that adds to an earlier one must not take its name.
  const name = download(record, hasSent() ? `-more-${record.changed.toString(36).slice(-5)}` : "", asFile(survey, record));
  offeredAt = record.changed;
  const removal = " Once you see it there, choose “I have the file”. That removes your ratings from this browser.";
  part("saved").textContent = `Look for ${name} in your downloads, and send it to the organiser.${isFinished() ? removal : ""}`;
  part("confirm").hidden = isKept && !isFinished();
}

// A page cannot tell whether a download was cancelled, so nothing is erased until the rater says that it came.
function confirmSaved() {
  record = newest(record);
  if (record.changed !== offeredAt) {
    showEnd();
    part("saved").textContent = "Your ratings have changed in another tab. Save them again.";
    return;
  }
  savedAt = offeredAt;
  keep();
  part("confirm").hidden = true;
  if (isFinished()) signOut();
}

function rename() {
  const [former, name] = [record.rater.name, tidy(part("signed").value)];
  const namesake = namesakeOf(name, record.rater.id);
  part("name-problem").textContent = namesake ? `${namesake.rater.name} is another rater on this device.` : "";
  if (!hasLetters(name) || name === former || namesake) return;
  const warning = `Are ${former} and ${name} the same person? All of ${former}’s ratings will become ${name}’s.`;
  if (confirm(`${warning}\n\nIf you are somebody else, cancel and choose “Switch rater”.`)) {
    change(({ rater }) => Object.assign(rater, { name, former_names: [...(rater.former_names ?? []), former] }));
  }
  showEnd();
}

// What leaving now would do to the ratings, or null if no harm.
function riskOfLeaving() {
  if (!record?.changed || savedAt === record.changed) return null;
  if (!isKept) return "would be lost";
  const hasScores = answersTo(survey, record).some((answer) => Object.keys(answer.scores).length);
  if (!hasScores || !isFinished()) return null;
  return crypto.subtle ? "would stay here, locked for all but the organiser" : "could be opened by the next person here";
}

const mayLeave = () => !riskOfLeaving()
  || confirm(`${record.rater.name}’s ratings ${riskOfLeaving()}, unless you first save them and choose “I have the file”. Go on all the same?`);

function signOut() {
  record = null;
  part("options").replaceChildren();
  part("comment").value = part("as-text").value = "";
  markTab("pushState", true);
  showStart();
  settle();
}

function switchRater() {
  if (mayLeave()) signOut();
}

function forget() {
  if (!confirm("Remove your ratings of this survey from this browser? Only a file that you saved will still hold them.")) return;
  change((stored) => {
    for (const answer of answersTo(survey, stored)) delete stored.answers[answerKey(answer.wording, answer.repeat)];
    delete stored.places[survey.key];
    delete stored.rounds[survey.key];
    delete stored.locked;
  });
  if (!Object.keys(record.answers).length) unstore(record);
  signOut();
}

const actions = {
  begin, next, skip, save, rename, review, forget,
  switch: switchRater,
  confirm: confirmSaved,
  back: () => goTo(place - 1),
  stop: () => goTo(plan.length),
  resume: () => goTo(firstUnrated() < 0 ? plan.length - 1 : firstUnrated()),
};
for (const [id, action] of Object.entries(actions)) part(id).addEventListener("click", action);
part("name").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.isComposing) begin();
});
part("earlier").addEventListener("change", goOnFromFile);
addEventListener("popstate", followHistory);
// A tap that began in that time may end after it, so its click is stopped too.
let beganTooSoon = false;
addEventListener("pointerdown", () => { beganTooSoon = document.body.classList.contains("settling"); }, true);
for (const type of ["mousedown", "click"]) {
  addEventListener(type, (event) => {
    if (!beganTooSoon || !event.detail) return;
    event.preventDefault();
    event.stopPropagation();
  }, true);
}
addEventListener("beforeunload", (event) => {
  if (riskOfLeaving()) event.preventDefault();
});
// A second tab would still show the ratings that the first has removed, and store them again.
addEventListener("storage", ({ key }) => {
  const stored = record && key === PREFIX + record.rater.id && storedRecord(record.rater.id);
  if (stored && stored.changed >= record.changed && !(survey.key in stored.places)) signOut();
});

part("no-script").hidden = true;
part("no-storage").hidden = isKept;
const inThisTab = history.state?.id && newest(history.state.record, history.state.id);
if (inThisTab && turnsFor(survey, inThisTab).length) enter(inThisTab, "replaceState");
else showStart();
