"""A run's trail: reading it, checking it, and handing it to an auditor.

The checking modules are imported on first use, as most commands need neither them nor their cryptography.
"""

import os
import tempfile
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from replan.audit import deltas
from replan.client.results import Results
from replan.client.types.audits import Audit, AuditExport, FileHistory, Recheck, Verification
from replan.plans.errors import Refused
from replan.reports.redaction import Redactor
from replan.storage.runs import heads, queries


class Audits(Results):
    async def audit_show(self, run: str, *, sealed: bool = True) -> Audit:
        """Each verified delta and each decision, as the trail has them. This checks nothing: `audit_verify` does.

        With `sealed=False`, a sealed check's text is left out.
        """
        id, database = await self.find(run), self.store.database
        redactor = None if sealed else await self.store.journal.read(id, Redactor)
        shown = await deltas.told(id, queries.trail(database, id), redactor)
        last = await heads.latest(database, id)
        return Audit(shown, signed=last and {**last.head, "key": last.key})

    async def audit_verify(self, run: str | os.PathLike[str], *, keys: Sequence[Path] = ()) -> Verification:
        """Check a run, or an exported file if `run` is a `Path`.

        `keys` are PEM files to trust in place of the usual.
        """
        from replan.audit import exports, verification
        from replan.runtime.signing import trusted_keys

        trusted = trusted_keys(self.store.settings, keys)
        if not isinstance(run, str):
            return Verification(await exports.verify_file(Path(run), trusted))
        return Verification(await verification.verify_run(self.store, self.temporal, await self.find(run), trusted))

    async def audit_stream(self, run: str, *, private: bool = False) -> AsyncIterator[bytes]:
        """An export, piece by piece. Whatever is refused is refused before the first piece. For operators alone.

        It has the signed events, which name files, logs and prompts only by digest. A trail that quotes the output
        of a command that could read private files is refused, unless `private` is given.
        """
        from replan.audit import exports

        async for piece in exports.stream(self.store.database, await self.find(run), private=private):
            yield piece

    async def audit_export(self, run: str, file: Path | str, *, private: bool = False) -> AuditExport:
        """Write `audit_stream` to a new file that only its owner can read."""
        id, path = await self.find(run), Path(file).absolute()
        try:
            with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".replan-") as draft:
                if os.path.lexists(path):
                    raise FileExistsError(0, "it exists")
                async for piece in self.audit_stream(id, private=private):
                    draft.write(piece)
                draft.flush()
                os.link(draft.name, path)
        except OSError as error:
            raise Refused(f"{path} cannot be written: {error.strerror}. Name a new file.") from None
        return AuditExport(id=id, file=str(path), bytes=path.stat().st_size)

    async def audit_recheck(self, run: str) -> Recheck:
        """Rebuild each view from the deltas, and run the effect-free checks again in a sandbox on this machine.

        It takes as long as the checks do.
        """
        from replan.audit.recheck import recheck

        return Recheck(await recheck(self.store, await self.find(run)))

    async def why(self, run: str, path: str, *, sealed: bool = True) -> FileHistory:
        """Which nodes wrote a file of the workspace, and on what evidence."""
        inside, trees = deltas.path_in_tree(path), self.store.trees
        result, tree = await self._result(run, partial=True)
        first, last = await trees.lookup(result.setup.tree, inside), await trees.lookup(tree, inside)
        cleared = await self._read(result.id, lambda state: deltas.bystanders(state, inside))
        shown = await self.audit_show(result.id, sealed=sealed)
        found = await deltas.writers(trees, shown["deltas"], inside, last, cleared)
        if not (found or first or last):
            raise Refused(f"Run {result.id} has no file {path!r}. `replan diff --partial {result.id}` shows its files.")
        return FileHistory(id=result.id, path=path, submitted=bool(first), exists=bool(last), writers=found)

    async def audit_key(self) -> str:
        """The public key that this machine's workers sign with, as PEM."""
        from replan.runtime.signing import public_pem

        return public_pem(self.store.settings)
