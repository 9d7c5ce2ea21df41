"""`Tally`, which judges the finished rows of `run`, reports on them and counts them."""

from onnxbake.bundle import Bundle
from onnxbake.calling.incomplete import end_of_model_cure, incomplete_message, is_constrained
from onnxbake.calling.outputs import Response
from onnxbake.calling.truncation import truncation_cure
from onnxbake.scripts.records.row import CutAnswer, Fields, Outcome, Row
from onnxbake.scripts.reporting import report


class Tally:
    def __init__(self, bundle: Bundle, parameters: Fields) -> None:
        self.good = 0
        """The number of results that can be used."""

        self.failed = 0
        """The number of errors that were reported."""

        self._bundle, self._parameters = bundle, parameters
        self._is_constrained = is_constrained(bundle.metadata, parameters)
        self._at_limit = 0
        self._first_at_limit = ""
        """The place of the first free answer that reached a limit, and the cure for that one."""

    def add(self, row: Row, results: list[Fields]) -> list[Outcome]:
        """Returns the results, with a `CutAnswer` for each constrained one that is incomplete."""
        if row.error:
            self._fail(row, row.error)
        elif results and results[0].get("truncated"):
            input_ids = results[0].get("input_ids")
            read = "a part of it" if input_ids is None else f"{len(input_ids)} tokens"
            cure = truncation_cure(self._bundle)
            report(f"warning: {row.place}: the model read only {read}: {cure}")
        return [self._judged(row, result) for result in results]

    def report_answers_at_limit(self) -> None:
        if self._at_limit:
            which = f"{self._at_limit} of {self.good} answers reached the length limit"
            report(f"warning: {which}, first at {self._first_at_limit}")

    def _judged(self, row: Row, result: Fields) -> Outcome:
        reason = result.get("finish_reason", "eos")  # Only the task `generate` has one.
        if self._is_constrained and reason != "eos":
            cut = Response(**result)
            error = incomplete_message(self._bundle.metadata, self._parameters, cut)
            error = error.replace("give a higher max_new_tokens", self._higher_limit())
            self._fail(row, f"{error} (the partial answer is {cut.output!r})")
            return CutAnswer(error, cut.output)
        self.good += 1
        if reason == "length":
            self._at_limit += 1
            if not self._first_at_limit:
                cure = end_of_model_cure(self._bundle.metadata, Response(**result))
                cure = cure or self._higher_limit()
                self._first_at_limit = f"{row.place}: for longer ones, {cure}"
        return result

    def _fail(self, row: Row, error: str) -> None:
        self.failed += 1
        report(f"error: {row.place}: {error}")

    def _higher_limit(self) -> str:
        if "max_new_tokens" in self._bundle.parameters:
            return "give a higher --max-new-tokens"
        return "bake with a higher --set max_new_tokens=N"
