"""Virtual time, and processes that can be killed or frozen between any two steps."""

import asyncio
import contextvars
import selectors
from functools import partial

# Ten seconds before a whole minute, so that a schedule is soon due.
EPOCH = 1_799_999_990.0
PROCESS = contextvars.ContextVar("process", default=None)


def outside(work):
    """A task of no process's, which therefore meets no fault."""
    return asyncio.get_running_loop().create_task(work, context=contextvars.Context())


class Process:
    def __init__(self, name):
        self.name = name
        self.dead = False
        self.frozen = None  # While frozen, the callbacks that wait for it.
        self.on_death = []
        # As SIGTERM.
        self.stop = asyncio.Event()
        self.context = contextvars.Context()
        self.context.run(PROCESS.set, self)

    @property
    def runs(self):
        return not self.dead and self.frozen is None

    def kill(self):
        """None of its code runs again: no `finally`, no cancellation."""
        if not self.dead:
            self.dead = True
            for release in self.on_death:
                release()

    def freeze(self, loop, seconds):
        if self.runs:
            self.frozen = []
            loop.call_later(seconds, self._thaw, loop, context=contextvars.Context())

    def _thaw(self, loop):
        waiting, self.frozen = self.frozen, None
        for callback, context in waiting:
            loop.call_soon(callback, context=context)


class VirtualLoop(asyncio.SelectorEventLoop):
    """Instead of waiting for a timer, it jumps to it."""

    def __init__(self):
        self.now = 0.0
        self.tasks = []
        # What dead processes would have run. It runs only to tidy up, once the verdict is in.
        self.graveyard = []
        self.ended = False
        super().__init__(_Jumping(self))
        self.set_task_factory(self._keep)

    def time(self):
        return self.now

    def call_soon(self, callback, *args, context=None):
        context = contextvars.copy_context() if context is None else context
        return super().call_soon(self._step, partial(callback, *args), context, context=context)

    def call_at(self, when, callback, *args, context=None):
        context = contextvars.copy_context() if context is None else context

        def fire():
            # A frozen process may cancel it after it has come due.
            if not timer.cancelled():
                callback(*args)

        timer = super().call_at(when, self._step, fire, context, context=context)
        return timer

    def run_in_executor(self, executor, work, *args):
        """At once, since a thread would end at a moment that the seed does not decide."""
        future = self.create_future()
        try:
            future.set_result(work(*args))
        except Exception as error:
            future.set_exception(error)
        return future

    def _step(self, callback, context):
        process = context.get(PROCESS)
        if process is None or process.runs or self.ended:
            callback()
        else:
            (self.graveyard if process.dead else process.frozen).append((callback, context))

    def _keep(self, loop, coroutine, **options):
        # Otherwise the garbage collector would run a dead task's `finally`, at a moment of its choosing.
        self.tasks.append(asyncio.Task(coroutine, loop=loop, **options))
        return self.tasks[-1]

    def tidy_up(self, processes):
        self.ended = True
        for callback, context in [*self.graveyard, *(item for p in processes for item in p.frozen or ())]:
            self.call_soon(callback, context=context)
        for process in processes:
            process.frozen = []
        while unfinished := [task for task in self.tasks if not task.done()]:
            for task in unfinished:
                task.cancel()
            self.run_until_complete(asyncio.wait(unfinished, timeout=1))
        self.close()


class _Jumping(selectors.SelectSelector):
    def __init__(self, loop):
        super().__init__()
        self._loop = loop

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and no timer is set"
        self._loop.now += timeout
        return []
