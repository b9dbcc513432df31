"""Users and faults together, and then time to settle."""

import time
from concurrent.futures import ThreadPoolExecutor, wait

from tests.system.proof.chaos.faults import deal
from tests.system.proof.chaos.users import Users, say_a_last_word

# Most errands set out just before a fault, so that it finds some at every stage of a run.
_RUN_UP_SECONDS = 2.5
_SHARE_BEFORE = 0.65
_SETTLE_SECONDS = 240


def storm(rig, seed, runs, faults, gap_seconds, tell=lambda line: None):
    """A fault comes every `gap_seconds`. They may overlap, but never two on one kind of service."""
    users, healing = Users(rig, seed), {}
    with ThreadPoolExecutor(len(faults)) as dealers:
        try:
            for number, fault in enumerate(faults, 1):
                share = runs * number // len(faults) - len(users.errands)
                before = round(share * _SHARE_BEFORE)
                if fault.target in healing:
                    healing[fault.target].result()
                _send(users, before, _RUN_UP_SECONDS)
                healing[fault.target] = dealers.submit(deal, rig, fault)
                busy = sum(not errand.done() for errand in users.errands)
                tell(f"{time.strftime('%X')}  fault {number} of {len(faults)}, {busy} users busy: {fault}")
                _send(users, share - before, gap_seconds - _RUN_UP_SECONDS)
            for healed in healing.values():
                healed.result()
        except BaseException:
            rig.closing.set()
            raise
    tell("Letting the runs settle, then sending one more message on every thread.")
    _settle(rig, users.errands)
    _settle(rig, say_a_last_word(rig, list(rig.clients)))


def _send(users, count, seconds):
    for _ in range(count):
        users.send_one()
        time.sleep(seconds / count)
    time.sleep(0 if count else seconds)


def _settle(rig, errands):
    if unfinished := wait(errands, _SETTLE_SECONDS).not_done:
        rig.complaints.append(("users left waiting", f"{len(unfinished)} after {_SETTLE_SECONDS} s"))
        for errand in unfinished:
            errand.cancel()
