"""An invented bank, and scripted raters who fill in its survey in a browser."""

import csv
import re
from pathlib import Path

from mentat_hf.questions.rows import GENDERS

SCORES = {"Watch and wait": 50, "Admit": 0, "Review soon": 90, "Discharge": 20, "None of the above": 5}
QUICK = ("--method", "bt", "--bootstrap", 0)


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
        self.page.get_by_role("button", name=re.compile(f"^{re.escape(label)}")).press("Enter")
        return self

    @property
    def heading(self):
        return self.page.inner_text("h1:visible")

    @property
    def stem(self):
        return self.page.inner_text("#stem")

    @property
    def options(self):
        return self.page.locator(".option p").all_inner_texts()

    @property
    def typed(self):
        return self.page.locator(".number").evaluate_all("boxes => boxes.map(box => box.value)")

    def rate(self, count=1, score=SCORES.get):
        """By keyboard alone. Returns each stem, with its options as shown."""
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

    def save(self, folder="ratings", name=None):
        if self.page.is_visible("#stop"):
            self.press("Stop and save")
        with self.page.expect_download() as saving:
            self.press("Save my ratings")
        path = Path(folder, name or saving.value.suggested_filename)
        saving.value.save_as(path)
        assert not self.faults
        return path
