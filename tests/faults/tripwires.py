"""`stream-devig` with faults wired in from outside, since the product has no switch for any.

A file named after a point, in the folder TRIPWIRES, makes the process remove that file and send
itself the signal named inside, on next reaching the point. SABOTAGE removes a safeguard.
"""

import asyncio
import os
import signal
import uuid
from pathlib import Path

from stream_devig.cli.main import main
from stream_devig.service.worker import ledger, owner, takeover, writer


def trip(point):
    wire = Path(os.environ["TRIPWIRES"], point)
    if wire.exists():
        name = wire.read_text()
        wire.unlink()
        os.kill(os.getpid(), signal.Signals[name])


def wire_in():
    send, commit = writer.Writer.send, writer.Writer.commit
    open_writer, rebuild = owner.open_writer, takeover.Takeover._rebuild

    async def tripping_send(self, outgoing):
        if outgoing.alerts and not self._open:
            trip("between_transactions")
        await send(self, outgoing)
        if outgoing.alerts:
            trip("alerts_sent")
        if any(b'"projection":{' in value for _, value in outgoing.snapshots):
            trip("expiry_sent")

    async def tripping_commit(self):
        trip("before_commit")
        await commit(self)
        trip("after_commit")

    def tripping_open_writer(*arguments):
        trip("before_fencing")
        return open_writer(*arguments)

    async def slow_rebuild(*arguments):
        trip("restoring")
        await asyncio.sleep(float(os.environ.get("RESTORE_DELAY", 0)))
        return await rebuild(*arguments)

    writer.Writer.send, writer.Writer.commit = tripping_send, tripping_commit
    owner.open_writer, takeover.Takeover._rebuild = tripping_open_writer, slow_rebuild

    # Seconds of a test then see what minutes of service would.
    ledger.MIN_WINDOW, ledger.WINDOW_PER_MATCH, ledger.MAX_AGE = 1500, 1, 5.0
    writer._TRANSACTION_TIMEOUT_MS = 6000

    if os.environ.get("SABOTAGE") == "fencing":
        writer.transactional_id = lambda *_: uuid.uuid4().hex
    if os.environ.get("SABOTAGE") == "single-commit":
        writer._never_resend_commits = lambda _: None


if __name__ == "__main__":
    wire_in()
    main()
