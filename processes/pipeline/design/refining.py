"""Makes a rule take a line, or let go of one. What it does to other lines changes as little as a rule allows."""

from collections.abc import Callable, Iterator, Sequence

from exports.common.errors import DataError
from exports.common.shapes import dump, load
from processes.extract.report.learning import learn_rule
from processes.extract.report.masks import BLANK, literally
from processes.extract.report.settings import LineRule
from processes.extract.report.templates import RuleMatcher
from processes.extract.text_lines import shown
from processes.pipeline.design.draft import TERMS, Data

# A rule is learnt again so many times, each time with one more line that it must not take, or must.
ATTEMPTS = 4
HAS_GROUPS = "This rule is a regular expression with groups, which a click cannot widen. Change it under the lines."


class Refiner:
    """Works on the lines of one sample, which go by their index."""

    def __init__(self, texts: Sequence[str], printed: Sequence[str]) -> None:
        # The latter have their form feeds.
        self.texts, self.printed = texts, printed

    def rule_for(self, line: int, others: Sequence[int] = ()) -> Data:
        """Learn the rule for a line and those like it, which takes none of the others."""
        text = self.texts[line]
        if not text.strip():
            return {"mask": [BLANK * max(map(len, self.texts))]}
        others = [each for each in others if self.texts[each] != text]
        return next(
            rule
            for rule in self._rules_for(line, others)
            if self._takes(rule, [line]) and not self._takes(rule, others)
        )

    def _rules_for(self, line: int, others: Sequence[int]) -> Iterator[Data]:
        """Yield ever narrower rules. The last takes this text and no other."""
        unlike: list[int] = []
        for _ in range(ATTEMPTS):
            yield (rule := self._learnt([line], unlike))
            unlike += self._takes(rule, others)[:1]
        sample = {"sample": shown(self.texts[line]).rstrip()}
        yield from (sample | {"mask": [mask]} for mask in self._learnt(others[:1], [line]).get("unless", ()) if others)
        yield sample | {"mask": [self._exactly(line)]}
        raise DataError("No mask can tell this line from the others.")

    def widen(self, rule: Data, line: int, own: Sequence[int], others: Sequence[int]) -> None:
        """Let a rule take a line and those like it, besides its own."""
        rule["unless"] = [mask for mask in rule.get("unless", ()) if not self._takes({"mask": [mask]}, [line])]
        if self._takes(rule, [line]):
            return
        if rule.get("pattern") and load(LineRule, rule["pattern"]).groups:
            raise DataError(HAS_GROUPS)
        added = self.rule_for(line, others)
        if "pattern" not in rule and (joined := self._joined(rule, added)) and self._fits(joined, [line, *own], others):
            rule.update(joined)
        elif learnt := self._relearnt([line], [line, *own], others):
            _replace_terms(rule, learnt)
        else:
            raise DataError("No one rule takes this line and the rule's others. Make it a rule of its own.")

    def narrow(self, rule: Data, line: int, own: Sequence[int]) -> None:
        """Let a rule go of a line, and of those like it among its own others.

        A line of the rule's main kind is an odd one out, so most of that kind must stay.
        """
        sample = next((each for each in own if self.texts[each].rstrip() == rule.get("sample")), None)
        kept = self.unlike(line, own)
        is_odd = sample not in kept if sample is not None else len(kept) * 2 < len(own)
        kept = [own[0] if sample is None else sample, *kept] if is_odd else kept
        for narrower in self._narrower(rule, line, kept):
            if self._fits(narrower, kept, [line]) and not (is_odd and len(self._takes(narrower, own)) * 2 < len(own)):
                return _replace_terms(rule, narrower)
        rule.setdefault("unless", []).append(self._exactly(line))

    def _narrower(self, rule: Data, line: int, kept: Sequence[int]) -> Iterator[Data]:
        """Yield rules that take no more than this one, the tidiest first."""
        terms = {key: rule[key] for key in (*TERMS, "sample") if key in rule}
        if masks := [each for each in rule.get("mask", ()) if not self._takes({"mask": [each]}, [line])]:
            yield terms | {"mask": masks}
        learnt = self._relearnt(kept[:1], kept, [line]) or {}
        every = range(len(self.texts))
        if learnt and "pattern" not in rule and set(self._takes(learnt, every)) <= set(self._takes(rule, every)):
            yield learnt
        for mask in [*self._learnt(kept[:1], [line]).get("unless", ()), *self.rule_for(line, kept).get("mask", ())]:
            yield terms | {"unless": [*rule.get("unless", ()), mask]}

    def unlike(self, line: int, lines: Sequence[int]) -> list[int]:
        """Pick the lines that are of another kind than this one."""
        alike = set(self._takes(self.rule_for(line), lines))
        return [each for each in lines if each not in alike]

    def _relearnt(self, like: Sequence[int], wanted: Sequence[int], unwanted: Sequence[int]) -> Data | None:
        like, unlike = list(like), list(unwanted if len(unwanted) == 1 else ())
        for _ in range(ATTEMPTS):
            rule = self._learnt(like, unlike)
            if self._fits(rule, wanted, unwanted):
                return rule
            taken = set(self._takes(rule, wanted))
            like += [each for each in wanted if each not in taken][:1]
            unlike += self._takes(rule, unwanted)[:1]
        return None

    def _joined(self, rule: Data, added: Data) -> Data | None:
        """Join two rules that differ only in their masks, or only in their words."""
        for key, other in (("mask", "contains"), ("contains", "mask")):
            if rule.get(key) and added.get(key) and rule.get(other) == added.get(other):
                return rule | {
                    each: list(dict.fromkeys([*rule.get(each, ()), *added.get(each, ())])) for each in (key, "unless")
                }
        return None

    def _learnt(self, like: Sequence[int], unlike: Sequence[int]) -> Data:
        like = [each for each in like if self.texts[each].strip()]
        rule: Data = dump(learn_rule(self.printed, like, unlike)) if like else self.rule_for(self.texts.index(""))
        return {key: shown(value) if isinstance(value, str) else list(map(shown, value)) for key, value in rule.items()}

    def _exactly(self, line: int) -> str:
        return literally(shown(self.texts[line]).ljust(max(map(len, self.texts)) + 1))

    def _fits(self, rule: Data, wanted: Sequence[int], unwanted: Sequence[int]) -> bool:
        return len(self._takes(rule, wanted)) == len(wanted) and not self._takes(rule, unwanted)

    def _takes(self, rule: Data, lines: Sequence[int]) -> list[int]:
        search: Callable[[str], object] = RuleMatcher(load(LineRule, {k: rule[k] for k in TERMS if k in rule})).search
        return [line for line in lines if search(self.texts[line])]


def _replace_terms(rule: Data, learnt: Data) -> None:
    for key in (*TERMS, "sample"):
        rule.pop(key, None)
    rule.update(learnt)
