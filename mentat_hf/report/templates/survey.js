// The three screens. Text from the bank or a rater reaches the page only as textContent or a field's value.

const part = (id) => document.getElementById(id);
const survey = JSON.parse(part("data").textContent);
let record = null;
let plan = [];
let place = 0;
let isKept = storageWorks();
let savedAt = null;

const answerIn = (stored, turn) => stored.answers[answerKey(turn.question.wording, turn.repeat)];
const isRated = (stored, turn) => turn.options.every((option) => isScore(answerIn(stored, turn)?.scores[option.key]));
const countRated = (stored, turns) => turns.filter((turn) => isRated(stored, turn)).length;
const firstUnrated = () => plan.findIndex((turn) => !isRated(record, turn));
const isHere = (stored) => survey.key in stored.places || answersTo(survey, stored).length > 0;
const tidy = (name) => name.trim().replace(/\s+/g, " ");
const hasLetters = (name) => /[\p{L}\p{N}]/u.test(name);
const bare = (name) => name.toLowerCase().normalize("NFKD").replace(/^dr\b|[^\p{L}\p{N}]/gu, "");

function change(edit) {
  record = newest(record);
  edit(record);
  record.changed = Math.max(Date.now(), record.changed + 1);
  keep();
}

function keep() {
  isKept = store(record);
  part("no-storage").hidden = isKept;
}

function showScreen(id) {
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== id;
  part("who").hidden = !record;
  part("who-name").textContent = record?.rater.name ?? "";
  part(id).querySelector("h1").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function showStart() {
  record = null;
  markTab(null);
  const known = storedRecords().filter(isHere).sort((one, other) => other.changed - one.changed);
  part("known").hidden = part("new-rater").hidden = !known.length;
  part("known-raters").replaceChildren(...known.map((stored) => {
    const turns = planFor(survey, stored.rater.id);
    const button = document.createElement("button");
    button.textContent = `Continue as ${stored.rater.name} (${countRated(stored, turns)} of ${turns.length} rated)`;
    button.addEventListener("click", () => enter(newest(stored)));
    return button;
  }));
  part("name").value = part("earlier").value = part("start-problem").textContent = "";
  showScreen("start");
}

function begin() {
  const name = tidy(part("name").value);
  const namesake = storedRecords().find((stored) => isHere(stored) && bare(stored.rater.name) === bare(name));
  if (hasLetters(name) && !namesake) return enter(newRecord(name));
  if (namesake) showStart();
  part("name").value = name;
  part("start-problem").textContent = namesake
    ? `${namesake.rater.name} has already started here. If that is you, continue above. If not, add an initial.`
    : "Type your name first.";
  part("name").focus();
}

async function goOnFromFile() {
  let loaded = null;
  try {
    loaded = fromFile(survey, await part("earlier").files[0].text());
  } catch {
    part("start-problem").textContent = "That is not a whole ratings file. Choose one whose name starts with ratings-.";
  }
  if (loaded && (isHere(loaded) || !Object.keys(loaded.answers).length)) enter(loaded);
  else if (loaded) part("start-problem").textContent = "That file is from another survey. Choose this survey's.";
}

function enter(stored) {
  record = stored;
  savedAt = null;
  plan = planFor(survey, record.rater.id);
  goTo(record.places[survey.key] ?? (firstUnrated() < 0 ? plan.length : firstUnrated()));
}

function goTo(wanted) {
  place = wanted;
  record = newest(record);
  record.places[survey.key] = place;
  keep();
  if (place < plan.length) showQuestion(plan[place]);
  else showEnd();
}

// A rater who has met a patient keeps that patient, in the repeat and in a later version of the survey.
function caseOf(turn) {
  const met = [0, 1].map((repeat) => answerIn(record, { ...turn, repeat })?.patient.key).find(Boolean);
  return turn.question.cases.flat().find((patient) => patient.key === met) ?? turn.dealt;
}

function showQuestion(turn) {
  const { stem, ...patient } = caseOf(turn);
  const { id, wording } = turn.question;
  const editAnswer = (edit) => change((stored) => {
    const shown = turn.options.map((option) => option.key);
    const blank = { question: id, wording, repeat: turn.repeat, patient, shown, scores: {}, comment: "" };
    edit(stored.answers[answerKey(wording, turn.repeat)] ??= blank);
  });
  const rate = (option) => (score) => {
    editAnswer((answer) => {
      if (score === undefined) delete answer.scores[option.key];
      else answer.scores[option.key] = score;
    });
    showProgress();
  };
  const answer = answerIn(record, turn);
  part("place").textContent = `Question ${place + 1} of ${plan.length}`;
  part("stem").textContent = stem;
  part("options").replaceChildren(...turn.options.map((option, index) =>
    optionRow(option, index, answer?.scores[option.key], rate(option), () => part("next").focus())));
  part("comment").value = answer?.comment ?? "";
  part("comment").oninput = () => editAnswer((edited) => { edited.comment = part("comment").value; });
  part("back").disabled = place === 0;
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
}

function showEnd() {
  const isDone = firstUnrated() < 0;
  part("tally").textContent = `You have rated ${countRated(record, plan)} of ${plan.length} questions`;
  part("advice").textContent = isDone
    ? "Thank you. One step is left: save your ratings, and send the file to the organiser."
    : "Save your ratings and send the file to the organiser. If you rate more later, send a new file: it replaces this one.";
  part("resume").textContent = isDone ? "Back" : "Go on rating";
  part("signed").value = record.rater.name;
  part("as-text").value = asFile(survey, record);
  part("saved").textContent = "";
  showScreen("end");
}

function save() {
  record = newest(record);
  const words = [survey.title, record.rater.name].map((text) => (text.match(/[\p{L}\p{M}\p{N}]+/gu) ?? []).join("-"));
  const link = document.createElement("a");
  link.download = `ratings-${words.map((word) => [...word].slice(0, 24).join("")).join("-")}-${record.rater.id.slice(0, 6)}.json`;
  link.href = URL.createObjectURL(new Blob([asFile(survey, record)], { type: "application/json" }));
  link.click();
  savedAt = record.changed;
  part("saved").textContent = `Look for ${link.download} in your downloads, and send it to the organiser.`;
}

function rename() {
  const name = tidy(part("signed").value);
  if (!hasLetters(name)) return;
  change((stored) => { stored.rater.name = name; });
  part("who-name").textContent = name;
  part("as-text").value = asFile(survey, record);
}

const wouldBeLost = () => record && !isKept && record.changed > 0 && savedAt !== record.changed;

function switchRater() {
  if (!wouldBeLost() || confirm("Your latest ratings are not saved, and would be lost. Switch all the same?")) showStart();
}

function forget() {
  if (!confirm("Remove your ratings of this survey from this browser? Only a file that you saved will still hold them.")) return;
  change((stored) => {
    for (const answer of answersTo(survey, stored)) delete stored.answers[answerKey(answer.wording, answer.repeat)];
    delete stored.places[survey.key];
  });
  if (!Object.keys(record.answers).length) unstore(record);
  showStart();
}

const actions = {
  begin, next, save, forget,
  switch: switchRater,
  back: () => goTo(place - 1),
  skip: () => goTo(place + 1),
  stop: () => goTo(plan.length),
  resume: () => goTo(firstUnrated() < 0 ? plan.length - 1 : firstUnrated()),
};
for (const [id, action] of Object.entries(actions)) part(id).addEventListener("click", action);
part("name").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.isComposing) begin();
});
part("earlier").addEventListener("change", goOnFromFile);
part("signed").addEventListener("input", rename);
addEventListener("beforeunload", (event) => {
  if (wouldBeLost()) event.preventDefault();
});

part("no-script").hidden = true;
part("no-storage").hidden = isKept;
const inThisTab = history.state?.id && newest(history.state.record, history.state.id);
if (inThisTab) enter(inThisTab);
else showStart();
