// One option's slider and number box. `onScore` gets a number, or undefined while the option is unrated.

const THUMB = 26; // Pixels, as in the style sheet.
const TREMOR = 8; // Pixels that a finger may move in a tap.

function optionRow(option, index, score, onScore, onDone) {
  const row = document.getElementById("option").content.firstElementChild.cloneNode(true);
  const [text, slider, number] = row.children;
  text.textContent = option.text;
  text.id = `option-${index}`;
  for (const part of [row, slider, number]) part.setAttribute("aria-labelledby", text.id);

  function show(value) {
    const isRated = value !== undefined;
    slider.value = value ?? 50;
    slider.setAttribute("aria-valuetext", isRated ? value : "not rated");
    row.classList.toggle("rated", isRated);
    row.style.setProperty("--fill", `${value ?? 0}%`);
    number.setAttribute("aria-invalid", !isRated && number.value.trim() !== "");
  }

  // A browser puts the thumb's middle under a finger that lands anywhere on it. A tap there means the value as it stands.
  let tap = null;

  function takeSlider() {
    if (tap) slider.value = tap.value;
    number.value = slider.value;
    show(slider.valueAsNumber);
    onScore(slider.valueAsNumber);
  }

  function takeNumber() {
    const typed = number.value.normalize("NFKC").trim();
    const value = /^\d+$/.test(typed) && isScore(Number(typed)) ? Number(typed) : undefined;
    show(value);
    onScore(value);
  }

  function valueUnder(event) {
    const { left, width } = slider.getBoundingClientRect();
    return (100 * (event.clientX - left - THUMB / 2)) / (width - THUMB);
  }

  function isOnThumb(event) {
    return (Math.abs(valueUnder(event) - slider.valueAsNumber) * (slider.offsetWidth - THUMB)) / 100 <= THUMB / 2 + 2;
  }

  // A finger that lands on the slider to scroll the page moves it, and the browser then cancels the pointer.
  let beforeTouch = null;
  slider.addEventListener("pointerdown", (event) => {
    beforeTouch = number.value;
    tap = event.pointerType !== "mouse" && isOnThumb(event) ? { x: event.clientX, value: slider.value } : null;
  });
  slider.addEventListener("pointermove", (event) => {
    if (tap && Math.abs(event.clientX - tap.x) > TREMOR) tap = null;
  });
  slider.addEventListener("pointercancel", () => {
    tap = null;
    if (number.value === beforeTouch) return;
    number.value = beforeTouch;
    takeNumber();
  });
  slider.addEventListener("input", takeSlider);
  // A 50 that is meant moves nothing, so a tap, a click or a key rates as well.
  slider.addEventListener("pointerup", (event) => {
    if (event.pointerType !== "touch") return;
    // Some phones leave the thumb where it is when the track is tapped.
    if (!isOnThumb(event)) slider.value = valueUnder(event);
    takeSlider();
  });
  slider.addEventListener("click", () => {
    takeSlider();
    tap = null;
  });
  slider.addEventListener("keydown", (event) => {
    tap = null;
    // Tab from one box stops at the next slider, so a number that is typed there goes to its box.
    if (/^\d$/.test(event.key) && !(event.ctrlKey || event.metaKey || event.altKey)) {
      event.preventDefault();
      number.value = event.key;
      number.focus();
      number.setSelectionRange(1, 1);
      return takeNumber();
    }
    if (event.key !== " " && event.key !== "Enter") return;
    event.preventDefault();
    takeSlider();
  });
  number.addEventListener("input", takeNumber);
  number.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    const following = row.nextElementSibling?.querySelector(".number");
    if (!following) return onDone();
    following.focus();
    following.select();
  });

  number.value = score ?? "";
  show(score);
  return row;
}
