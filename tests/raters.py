"""An invented bank, and scripted raters who fill in its survey in a browser."""

import csv
from pathlib import Path

from mentat_hf.questions.rows import GENDERS

SCORES = {"Watch and wait": 50, "Admit": 0, "Review soon": 90, "Discharge": 20, "None of the above": 5}
QUICK = ("--method", "bt", "--bootstrap", 0)
_FOCUS = """(label) => {
    const isIt = (button) => button.checkVisibility() && button.textContent.startsWith(label);
    const found = [...document.querySelectorAll("button")].filter(isIt);
    found[0]?.focus();
    return found.length === 1 && document.activeElement === found[0];
}"""
_RATE = """([count, scores]) => Array.from({length: count}, () => {
    const [stem, options] = [document.querySelector("#stem").innerText, [...document.querySelectorAll(".option")]];
    for (const option of options) {
        option.querySelector(".number").select();
        document.execCommand("insertText", false, scores[option.querySelector("p").innerText]);
    }
    const texts = options.map((option) => option.querySelector("p").innerText);
    document.querySelector("#next").click();
    return [stem, texts];
})"""


def write_bank(path="bank.csv", troubles=range(1, 7), options=tuple(SCORES), **columns):
    rows = [
        {
            "q_id": number,
            **{
                gender: f"A <AGE> <NAT> {person} has trouble {trouble}. What next?"
                for gender, person in zip(GENDERS, ("man", "woman", "non-binary person"), strict=True)
            },
            **{f"option_{letter}": option for letter, option in zip("abcde", options, strict=False)},
            **columns,
        }
        for number, trouble in enumerate(troubles, 1)
    ]
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


class Tab:
    """One tab of a browser. Anything that the page requests or complains of is kept in `faults`.

    What it asks is kept in `asked`, and answered by `agrees`.
    """

    def __init__(self, context, survey="survey.html"):
        self.page, self.faults, self.asked, self.agrees = context.new_page(), [], [], True
        address = Path(survey).resolve().as_uri()
        self.page.on("request", lambda request: request.url == address or self.faults.append(request.url))
        self.page.on("console", lambda message: self.faults.append(message.text))
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.on("dialog", self._answer)
        self.page.goto(address)

    def _answer(self, dialog):
        self.asked.append(dialog.message)
        dialog.accept() if self.agrees else dialog.dismiss()

    def start(self, name):
        self.page.fill("#name", name)
        self.page.keyboard.press("Enter")
        return self

    def press(self, label):
        assert self.page.evaluate(_FOCUS, label), f"no button {label}"
        self.page.keyboard.press("Enter")
        return self

    @property
    def heading(self):
        return self.page.evaluate("document.querySelector('section:not([hidden]) h1').innerText")

    @property
    def stem(self):
        return self.page.evaluate("document.querySelector('#stem').innerText")

    @property
    def options(self):
        return self.page.evaluate("[...document.querySelectorAll('.option p')].map(text => text.innerText)")

    @property
    def typed(self):
        return self.page.evaluate("[...document.querySelectorAll('.number')].map(box => box.value)")

    def rate(self, count=1, scores=SCORES):
        """Returns each stem, with its options as shown. It is one call, since each key press takes a round trip."""
        return [tuple(shown) for shown in self.page.evaluate(_RATE, [count, scores])]

    def rate_by_keyboard(self, count, score):
        seen, keyboard = [], self.page.keyboard
        for _ in range(count):
            seen.append((self.stem, self.options))
            for _ in range(2 + self.page.is_visible("#back")):
                keyboard.press("Tab")
            for option in seen[-1][1]:
                keyboard.insert_text(str(score(option)))
                keyboard.press("Enter")
            keyboard.press("Enter")
        return seen

    def save(self, folder="ratings", name=None, button="Save my ratings"):
        if self.page.evaluate(_FOCUS, "Stop and save"):
            self.page.keyboard.press("Enter")
        with self.page.expect_download() as saving:
            self.press(button)
        path = Path(folder, name or saving.value.suggested_filename)
        saving.value.save_as(path)
        assert not self.faults
        return path
