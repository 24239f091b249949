"""Running a plan's steps in order, and making its release."""

import hashlib
import os
import time
from functools import cache
from pathlib import Path

from mmaudit.catalog import load_command
from mmaudit.command import Input, Result, as_list
from mmaudit.errors import MmauditError
from mmaudit.pipeline.fingerprints import Fingerprints, digest, remote_fingerprint
from mmaudit.pipeline.plan import RELEASE, SAMPLE, Plan, Step
from mmaudit.pipeline.result import StepOutcome
from mmaudit.pipeline.reuse import Job, Reuse
from mmaudit.pipeline.values import MODEL_OPTIONS
from mmaudit.progress import note
from mmaudit.releases.building import Recipe, build_release
from mmaudit.releases.steps import FinishedStep
from mmaudit.runs import read_manifest
from mmaudit.runs.destination import REVIEW, workspace_of
from mmaudit.runs.manifest import MANIFEST
from mmaudit.sources.files import is_remote


class Runner:
    def __init__(self, plan: Plan, records: Path) -> None:
        """`records` is the folder for what lets steps be reused."""
        self.outcomes: list[StepOutcome] = []
        self._plan = plan
        self._states: dict[str, str | None] = {}
        self._urls: list[str] = []
        own = [plan.steps_folder, plan.output, workspace_of(plan.output)]
        caches = [
            Path(cache).resolve() for step in plan.steps for cache in step.locations(caches=True)
        ]
        self._fingerprints = Fingerprints(records / "hashes", own + caches)
        self._reuse = Reuse(records, self._fingerprints, own)

    def run(self) -> None:
        """It stops at a step whose check fails."""
        plan = self._plan
        if any(step.reads(plan.folders[SAMPLE]) for step in plan.steps):
            from mmaudit.demonstration.sample import write_sample

            write_sample(plan.folders[SAMPLE])
        if all(map(self._run_step, plan.building)):
            self._release()
            all(map(self._run_step, plan.following))

    def _run_step(self, step: Step) -> bool:
        results: list[Result] = []

        def work() -> bool:
            try:
                result = load_command(step.command)(**step.arguments)
            except MmauditError as error:
                raise MmauditError(f"{step.place}, step {step.name}: {error}") from error
            note(result.describe())
            results.append(result)
            return (
                result.run == step.folder
                and (step.folder / MANIFEST).is_file()
                and not (result.failed or result.is_unfinished)
            )

        start = time.perf_counter()
        reason: str | None = "it writes no run"
        if step.name in self._plan.folders:
            job = Job(step.name, step.folder, *self._key(step), work)
            reason = self._do(job, step.command)
        else:
            note(f"{step.name}: {step.command}")
            work()
        failure = results[0].describe() if results and results[0].failed else None
        summary = results[0].summary() if results else read_manifest(step.folder).summary
        run = self._plan.folders.get(step.name)
        seconds = time.perf_counter() - start
        self.outcomes.append(
            StepOutcome(step.name, step.command, run, reason, seconds, summary, failure)
        )
        return failure is None

    def _do(self, job: Job, task: str) -> str | None:
        outcome = self._reuse.do(job, lambda reason: note(f"{job.name}: {task} ({reason})"))
        if not outcome.reason:
            note(f"{job.name}: reused")
        self._states[job.name] = outcome.state
        return outcome.reason

    def _key(self, step: Step) -> tuple[dict[str, str | None], list[str]]:
        """The step's key, and the files and URLs that it covers."""
        key: dict[str, str | None] = {"mmaudit": _own_code(), "the command": step.command}
        covered: list[str] = []
        for parameter in step.parameters:
            name, role, value = (
                parameter.flag[2:],
                parameter.role,
                step.arguments.get(parameter.name),
            )
            locations = []
            if (isinstance(role, Input) and role.is_cache) or name in ("executor", "ray-address"):
                continue
            if isinstance(role, Input):
                locations = as_list(value)
            elif name.endswith(MODEL_OPTIONS):
                locations = [model for model in as_list(value) if os.path.isdir(model)]  # noqa: PTH112
            states = [self._state(location, covered) for location in locations]
            key[name] = None if None in states else digest([ascii(value), states])
            if name == REVIEW:  # such a command honours the decisions in its own folder too
                key["its review"] = self._review(step.folder)
        return key, covered

    def _state(self, location: str, covered: list[str]) -> str | None:
        if is_remote(location):
            start = location.partition("*")[0].partition("{")[0]
            covered.append(start)
            self._urls.append(start)
            return remote_fingerprint(location)
        for name, folder in self._plan.folders.items():
            if name in self._states and Path(location).is_relative_to(folder):
                return self._step_state(name)
        files = self._fingerprints.files(location)
        covered += [location, *files]
        return self._fingerprints.of(files)

    def _step_state(self, name: str) -> str | None:
        state = self._states[name]
        return state and digest([state, self._review(self._plan.folders[name])])

    def _review(self, run: Path) -> str:
        return self._fingerprints.of(sorted(map(str, (run / REVIEW).rglob("*"))))

    def _release(self) -> None:
        plan = self._plan
        steps = [
            FinishedStep(outcome.name, outcome.run, read_manifest(outcome.run))
            for outcome in self.outcomes
            if outcome.run and (outcome.run / MANIFEST).is_file()
        ]
        datasets = [s for s in steps if s.manifest.dataset and plan.released in (None, s.name)]
        if not datasets:
            fault = f"the step {plan.released} builds no" if plan.released else "no step builds a"
            raise MmauditError(
                f"{plan.file}: {fault} dataset, so there is nothing to release. Add or name a step "
                f"that builds, mines or cleans one. The steps' runs are in {plan.steps_folder}."
            )
        folders = {name: folder for name, folder in plan.folders.items() if name != RELEASE}
        recipe = Recipe(plan.label, plan.text, steps, datasets[-1], folders)

        def work() -> bool:
            build_release(recipe, plan.output, self._fingerprints.known)
            return True

        key = {"the pipeline": digest([plan.text, plan.label])}
        states = {f"the step {step.name}": self._step_state(step.name) for step in steps}
        job = Job(RELEASE, plan.output, key | states, self._urls, work, is_step=False)
        self._do(job, str(plan.output))


@cache
def _own_code() -> str:
    """A hash of this package, whose version number need not change when its rules do."""
    package = Path(__file__).parent.parent
    files = sorted(path for path in package.rglob("*.*") if "__pycache__" not in path.parts)
    return hashlib.sha256(
        b"".join(path.read_bytes() for path in files if path.is_file())
    ).hexdigest()
