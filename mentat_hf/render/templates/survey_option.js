// One option's slider and number box. `onScore` gets a number, or undefined while the option is unrated.

const THUMB = 26; // Pixels, as in the style sheet.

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

  function takeSlider() {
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

  // A finger that lands on the slider to scroll the page moves it, and the browser then cancels the pointer.
  let beforeTouch = null;
  slider.addEventListener("pointerdown", () => { beforeTouch = number.value; });
  slider.addEventListener("pointercancel", () => {
    if (number.value === beforeTouch) return;
    number.value = beforeTouch;
    takeNumber();
  });
  slider.addEventListener("input", takeSlider);
  // A 50 that is meant moves nothing, so a tap, a click or a key rates as well.
  slider.addEventListener("pointerup", (event) => {
    if (event.pointerType !== "touch") return;
    // Some phones leave the thumb where it is when the track is tapped.
    const { left, width } = slider.getBoundingClientRect();
    const tapped = (100 * (event.clientX - left - THUMB / 2)) / (width - THUMB);
    if (Math.abs(tapped - slider.valueAsNumber) > (100 * THUMB) / width) slider.value = tapped;
    takeSlider();
  });
  slider.addEventListener("click", takeSlider);
  slider.addEventListener("keydown", (event) => {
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
