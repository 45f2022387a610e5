// What one rater sees, and in which order. All of it follows from the rater's random id, so a reload changes nothing.

function draw(...parts) {
  let state = 0;
  for (const sign of parts.join("/")) {
    state = Math.imul(state ^ sign.codePointAt(0), 0x9e3779b1);
    state = Math.imul(state ^ (state >>> 15), 0x85ebca6b);
    state ^= state >>> 13;
  }
  return state >>> 0;
}

function shuffled(things, nameOf, ...seed) {
  return things
    .map((thing) => [draw(...seed, nameOf(thing)), thing])
    .sort((one, other) => one[0] - other[0])
    .map((entry) => entry[1]);
}

function optionOrder(question, raterId, repeat) {
  const free = question.options.filter((option) => !option.stays_last);
  const order = (turn) => shuffled(free, (option) => option.key, raterId, question.wording, turn);
  let shown = order(repeat);
  if (repeat && order(0).every((option, index) => option === shown[index])) shown = [...shown.slice(1), ...shown.slice(0, 1)];
  return [...shown, ...question.options.filter((option) => option.stays_last)];
}

// Genders are dealt from a balanced list that each rater shuffles anew. Were they rotated, two raters would always or
// never share one, and their likeness would pass for an effect of gender.
function dealCases(questions, raterId) {
  const dealt = shuffled(questions, (question) => question.wording, raterId, "gender");
  const first = draw(raterId, "first");
  return new Map(dealt.map((question, index) => {
    const cases = question.cases[(first + index) % question.cases.length];
    return [question, cases[draw(raterId, "case", question.wording) % cases.length]];
  }));
}

function planFor(survey, raterId) {
  const cases = dealCases(survey.questions, raterId);
  const questions = shuffled(survey.questions, (question) => question.wording, raterId, "order");
  const half = Math.floor(questions.length / 2);
  const turns = questions.map((question, index) => ({ question, repeat: 0, index }));
  for (let count = 0; count < survey.repeats; count++) {
    const index = Math.floor((count * half) / survey.repeats);
    turns.push({ question: questions[index], repeat: 1, index: index + questions.length - half + 0.5 });
  }
  return turns.sort((one, other) => one.index - other.index).map(({ question, repeat }) => ({
    question, repeat, dealt: cases.get(question), options: optionOrder(question, raterId, repeat),
  }));
}

const answerIn = (record, turn) => record.answers[answerKey(turn.question.wording, turn.repeat)];

function isRated(record, turn) {
  const answer = answerIn(record, turn);
  return Boolean(answer?.sent) || turn.question.options.every((option) => isScore(answer?.scores[option.key]));
}

function isSkipped(record, turn) {
  const answer = answerIn(record, turn);
  return Boolean(answer) && !answer.sent && !Object.keys(answer.scores).length;
}

// A rater who comes with ratings from another version of the survey gets a round: { wordings, showsAll }. It asks for
// what they have not rated, whether new or skipped, with no repeats. Null stands for the whole survey.
function roundFor(survey, record) {
  if (survey.key in record.rounds) return record.rounds[survey.key];
  if (survey.key in record.places || !answersTo(survey, record).length) return null;
  const left = survey.questions.filter((question) => !isRated(record, { question, repeat: 0 }));
  return { wordings: left.map((question) => question.wording), showsAll: false };
}

function turnsFor(survey, record) {
  const round = roundFor(survey, record);
  const isAsked = (turn) => !turn.repeat && (round.showsAll || round.wordings.includes(turn.question.wording));
  return planFor(survey, record.rater.id).filter((turn) => !round || isAsked(turn));
}
