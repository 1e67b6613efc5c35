"""The name of a whole image, as the `Classifier` and the `ImageIndex` return it."""

from vocabfree.pipeline.cards import Card, Line
from vocabfree.pipeline.results import Result
from vocabfree.results import Naming

_LONGEST_EVIDENCE = 400


class Classification(Naming, Result):
    def card(self) -> Card:
        sections = {
            "Candidates": [Line(each.label, round(each.score, 3)) for each in self.candidates],
            "Broader": [Line(", ".join(self.broader))] if self.broader else [],
            "Scientific name": [Line(self.scientific_name)] if self.scientific_name else [],
            "Medium": [Line(self.medium)] if self.medium else [],
            "Evidence": [
                Line(
                    _shortened(each.text), note=f"{each.example or each.domain or 'bank'}, cosine {each.similarity:.3f}"
                )
                for each in self.evidence
            ],
        }
        cells = {
            "label": self.label,
            "score": f"{self.score:.4f}",
            "confident": str(self.confident).lower(),
            "broader": "; ".join(self.broader),
            "candidates": "; ".join(f"{each.label} ({each.score:.2f})" for each in self.candidates),
        }
        note = f"{self.score:.2f}{'' if self.confident else ', unsure'}"
        return Card(
            [Line(self.label, round(self.score, 3), self.memory or "")], sections, cells, note, not self.confident
        )


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_EVIDENCE else f"{text[:_LONGEST_EVIDENCE]}…"
