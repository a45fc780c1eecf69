"""What each edit works on."""

from dataclasses import dataclass, field, replace

from processes.extract.contract import Limits
from processes.pipeline.design.draft import Draft, Rule
from processes.pipeline.design.labelling import Labels, label
from processes.pipeline.design.printout import Printout


@dataclass
class Editor:
    """A draft on its sample, and what an edit has to tell the page."""

    printout: Printout
    draft: Draft
    limits: Limits
    # The rule and the name of the column that the page should select.
    chosen: tuple[str, str] | None = None
    note: str = ""
    # The columns whose values an edit has changed.
    touched: set[str] = field(default_factory=set)

    def labels(self) -> Labels:
        """Label the lines by the draft as it is now."""
        return label(self.printout, self.draft, self.limits)

    def texts_of(self, rule: Rule, part: int) -> list[str]:
        """List the lines on which the rule's columns of that line lie, with any wrapped lines that borrow them."""
        labels, draft = self.labels(), self.draft
        borrowers = [
            each for each in draft.rules if each.kind == "wrapped" and draft.holder_of(each, 0) == (rule, part)
        ]
        lines = labels.lines_of(rule.id, part) + [
            n for each in borrowers if each != rule for n in labels.lines_of(each.id)
        ]
        return [self.printout.texts[line] for line in lines]

    def leave_type_open(self, column: str, is_open: bool = True) -> None:
        design = self.draft.design
        others = tuple(name for name in design.open_types if name != column)
        self.draft.design = replace(design, open_types=(*others, column) if is_open else others)
