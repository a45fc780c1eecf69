"""The designer's page, without a browser."""

from exports.common.errors import DataError
from exports.common.shapes import load
from processes.extract.contract import Limits, Source
from processes.pipeline.design import answers
from processes.pipeline.design.draft import Design

MARKS = {"row": "R", "wrapped": "w", "heading": "H", "total": "T", "ignored": "i", "unmatched": "?"}


class Page:
    """Asks as the page's script does."""

    def __init__(self, path, text, layout):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        self.source, self.design = Source(path, path.name), Design()
        self.layout = {"record_type": "report"} | layout
        self.lines = self.do(None)["text"]["lines"]

    def do(self, what, **edit):
        answer = answers.outline(
            self.source, Limits(), self.layout, self.design, {"edit": what and {"do": what} | edit}
        )
        if "error" in answer:
            raise DataError(answer["error"])
        self.layout, self.design, self.outline = answer["layout"], load(Design, answer["design"]), answer["outline"]
        return answer

    def line(self, text):
        return next(index for index, line in enumerate(self.lines) if text in line)

    def mark(self, text, kind, count=1, **more):
        self.do("mark", kind=kind, lines=[self.line(text), self.line(text) + count], **more)

    def drag(self, text):
        start = self.lines[self.line(text)].index(text)
        return self.do("add", line=self.line(text), start=start, end=start + len(text))["column"]["name"]

    def ask(self, want, **question):
        return answers.reading(self.source, Limits(), self.layout, {"want": want} | question)

    @property
    def kinds(self):
        return "".join(MARKS.get(self.outline["takers"][each]["kind"], " ") for each in self.outline["labels"])

    @property
    def table(self):
        read = self.ask("rows")
        return [[column["name"] for column in read["columns"]], *(cells for _, cells in read["rows"])]
