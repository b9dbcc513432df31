"""Users and faults together, and then time to settle."""

import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from tests.system.proof import evidence
from tests.system.proof.chaos.audit import query
from tests.system.proof.chaos.faults import deal, served_after
from tests.system.proof.chaos.keepers import wind_down
from tests.system.proof.chaos.users import Users, say_a_last_word

# Before each fault, so that it finds some errands at every stage of a run.
_RUN_UP_SECONDS = 1
# Users are not without number, so an outage does not end in a flood of them.
_SECONDS_OF_USERS = 15
_SETTLE_SECONDS = 240


@dataclass
class Storm:
    faults: list = field(default_factory=list)
    # Accepted from the first fault until the last had passed.
    runs: int = 0


def storm(rig, seed, waves, errands_per_second, is_enough=lambda storm: False, tell=lambda line: None):
    """The faults of a wave overlap. The next wave comes once the cluster serves again."""
    users, so_far, stop = Users(rig, seed), Storm(), threading.Event()
    with ThreadPoolExecutor() as dealers:
        try:
            sending = dealers.submit(_keep_sending, rig, users, errands_per_second, stop)
            accepted_before = None
            for wave in waves:
                dealt = []
                for fault in wave:
                    time.sleep(_RUN_UP_SECONDS)
                    accepted_before = accepted_before if so_far.faults else len(rig.witnessed.accepted)
                    so_far.faults.append(fault)
                    dealt.append(dealers.submit(deal, rig, fault, is_alone=len(wave) == 1))
                    tell(
                        f"{time.strftime('%X')}  fault {len(so_far.faults)}, {users.busy} users busy: {fault}"
                    )
                for healed in dealt:
                    healed.result()
                is_served = _is_served_after(rig, wave, tell)
                so_far.runs = len(rig.witnessed.accepted) - accepted_before
                if not is_served or is_enough(so_far):
                    break
        except BaseException:
            rig.closing.set()
            raise
        finally:
            stop.set()
    sending.result()
    tell("Letting the runs settle, then sending one more message on every thread.")
    _settle(rig, rig.errands)
    _until_none(rig, lambda: wind_down(rig))
    _settle(rig, say_a_last_word(rig, list(rig.clients)))
    _until_none(rig, lambda: query(rig, evidence.UNDELIVERED))
    return so_far


def _keep_sending(rig, users, per_second, stop):
    while not stop.wait(1 / per_second):
        if users.busy < _SECONDS_OF_USERS * per_second:
            users.send_one()
        # Nothing reads them, and they would fill the memory.
        rig.model.requests.clear()


def _is_served_after(rig, wave, tell):
    for fault in wave:
        if fault.served_after is not None:
            tell(f"{'':10}{fault}: serving again after {fault.served_after:.1f} s")
    # A half-open connection's own probes have just shown it. All else has been healed since.
    is_shown = [fault.action for fault in wave] == ["half-open"]
    if math.inf in [fault.served_after for fault in wave]:
        return False
    return is_shown or served_after(rig, wave) < math.inf


def _until_none(rig, find):
    give_up_at = time.monotonic() + _SETTLE_SECONDS
    while left := find():
        if time.monotonic() > give_up_at:
            rig.complaints.append(("lost or stuck", f"This never ended: {left}"))
            return
        time.sleep(0.5)


def _settle(rig, errands):
    if unfinished := wait(errands, _SETTLE_SECONDS).not_done:
        rig.complaints.append(("users left waiting", f"{len(unfinished)} after {_SETTLE_SECONDS} s"))
        for errand in unfinished:
            errand.cancel()
