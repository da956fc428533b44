"""Code that waits. Each function holds in every world, and returns what run.clock then shows."""

import _thread
import asyncio
import os
import queue
import sched
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent import futures
from contextlib import suppress
from multiprocessing.pool import ThreadPool

from mregtest.interpreter import real

_DAY = 86_400


def _raises(error, function, *args, **kwargs):
    with suppress(error):
        function(*args, **kwargs)
        return False
    return True


def _started(target, *args):
    thread = threading.Thread(target=target, args=args)
    thread.start()
    return thread


def a_sleep_moves_every_clock_but_the_cpu_clock(world):
    clocks = (time.time, time.monotonic, time.perf_counter, lambda: time.monotonic_ns() / 1e9)
    before, cpu = [clock() for clock in clocks], time.process_time()
    time.sleep(_DAY)
    assert all(_DAY <= clock() - at < _DAY + 1 for clock, at in zip(clocks, before, strict=True))
    assert 0 <= time.process_time() - cpu < 1
    return world.clock.monotonic()


def timeouts_run_out(world):
    assert not threading.Event().wait(_DAY)
    assert not threading.Semaphore(0).acquire(timeout=_DAY)
    assert _raises(queue.Empty, queue.Queue().get, timeout=_DAY)
    assert _raises(queue.Empty, queue.SimpleQueue().get, timeout=_DAY)
    assert _raises(TimeoutError, futures.Future().result, timeout=_DAY)
    if os.name == "posix":
        assert select.select([], [], [], _DAY) == ([], [], [])
    return world.clock.monotonic()


def epoll_gives_an_event_that_comes_only_once(world):
    if hasattr(select, "epoll"):
        reader, writer = os.pipe()
        with select.epoll() as epoll:
            epoll.register(reader, select.EPOLLIN | select.EPOLLONESHOT)
            _started(lambda: (time.sleep(_DAY), os.write(writer, b"x")))
            assert epoll.poll(2 * _DAY) == [(reader, select.EPOLLIN)]
            assert epoll.poll(_DAY) == []
    return world.clock.monotonic()


def bad_times_are_refused(world):
    assert _raises(ValueError, time.sleep, -1)
    assert _raises(TypeError, time.sleep, "1")
    assert _raises(ValueError, world.clock.advance, -1)
    assert _raises(RuntimeError, threading.Condition().wait, 1)
    return world.clock.monotonic()


def sleepers_wake_by_deadline(world):
    woken = []
    threads = [_started(lambda n: (time.sleep(n * _DAY), woken.append(n)), n) for n in (3, 1, 2)]
    threads[0].join(2.5 * _DAY)
    assert woken == [1, 2] and [thread.is_alive() for thread in threads] == [True, False, False]
    threads[0].join()
    return world.clock.monotonic()


def a_timeout_waits_for_a_thread_that_is_really_busy(world):
    done = threading.Event()
    _started(lambda: (real.sleep(0.05), done.set()))
    assert done.wait(30)
    return world.clock.monotonic()


def a_timeout_waits_for_a_bare_thread(world):
    done = threading.Event()
    _thread.start_new_thread(lambda: (real.sleep(0.02), done.set()), ())
    assert done.wait(30)
    return world.clock.monotonic()


def a_timeout_runs_out_beside_a_blocked_thread(world):
    lock = threading.Lock()
    with lock:
        thread = _started(lock.acquire)
        assert not threading.Event().wait(0.02)
    thread.join()
    return world.clock.monotonic()


def idle_pool_workers_do_not_hold_time_back(world):
    with futures.ThreadPoolExecutor(3) as executor, ThreadPool(2) as pool:
        list(executor.map(time.sleep, [_DAY] * 3))
        pool.map(time.sleep, [_DAY] * 2)
        time.sleep(_DAY)
    return world.clock.monotonic()


def a_wait_for_a_lock_that_a_timer_releases_takes_its_time(world):
    fired = threading.Lock()
    fired.acquire()
    threading.Timer(0.01, fired.release).start()
    fired.acquire()
    return world.clock.monotonic()


def a_scheduler_runs_its_events(world):
    scheduler, ran = sched.scheduler(), []
    scheduler.enter(_DAY, 1, ran.append, [2])
    scheduler.enterabs(time.monotonic() + 5, 1, ran.append, [1])
    scheduler.run()
    assert ran == [1, 2]
    return round(world.clock.monotonic())


def a_busy_wait_ends(world):
    deadline = time.monotonic() + 2
    while time.monotonic() < deadline:
        pass
    return world.clock.monotonic()


def equal_timers_fire_together(world):
    async def main():
        loop, fired = asyncio.get_running_loop(), []
        await asyncio.sleep(0.1)
        for n in range(20):
            loop.call_later(0.1 + 0.2 if n % 2 else 0.3, fired.append, n)
            time.time()
        start = loop.time()
        await asyncio.sleep(0.3)
        assert loop.time() - start >= 0.3
        return fired

    assert sorted(asyncio.run(main())) == list(range(20))
    return world.clock.monotonic()


def an_event_loop_waits_for_its_threads(world):
    async def main():
        await asyncio.wait_for(asyncio.to_thread(real.sleep, 0.02), 30)
        await asyncio.to_thread(time.sleep, _DAY)
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.Event().wait(), _DAY)

    asyncio.run(main())
    return world.clock.monotonic()


def a_spinning_event_loop_reaches_its_timers(world):
    async def main():
        sleeper = asyncio.create_task(asyncio.sleep(0.001))
        while not sleeper.done():
            await asyncio.sleep(0)

    asyncio.run(main())
    return world.clock.monotonic()


def as_completed_does_not_wait_for_a_task_that_waits_for_it(world):
    go = threading.Event()
    with futures.ThreadPoolExecutor(3) as pool:
        tasks = [pool.submit(go.wait, 30), pool.submit(bool, 1), pool.submit(go.wait, 30)]
        for task in futures.as_completed(tasks):
            assert task.result()
            go.set()
    return world.clock.monotonic()


def as_completed_gives_what_finished_before_its_timeout(world):
    with futures.ThreadPoolExecutor(3) as pool:
        tasks, seen = [pool.submit(time.sleep, n) for n in (100, 1, 100)], []
        assert _raises(TimeoutError, seen.extend, futures.as_completed(tasks, timeout=10))
        assert seen == [tasks[1]]
    return world.clock.monotonic()


def async_as_completed_keeps_its_timeout_and_never_deadlocks(world):
    async def main():
        go, seen = asyncio.Event(), []
        tasks = [go.wait(), asyncio.sleep(1, "slept"), asyncio.sleep(100), go.wait()]
        with suppress(TimeoutError):
            for result in asyncio.as_completed(tasks, timeout=10):
                seen.append(await result)
                go.set()
        return seen

    assert asyncio.run(main()) == ["slept", True, True]
    return world.clock.monotonic()


def imap_unordered_gives_every_result_and_error(world):
    with ThreadPool(3) as pool:
        assert sorted(pool.imap_unordered(abs, range(200))) == list(range(200))
        assert sorted(pool.imap_unordered(abs, range(9), chunksize=2)) == list(range(9))
        assert _raises(ValueError, list, pool.imap_unordered(int, ["1", "x"]))
    return world.clock.monotonic()


def a_child_process_is_really_awaited(world):
    command = [sys.executable, "-S", "-c", "input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as child:
        assert _raises(subprocess.TimeoutExpired, child.wait, 0.02)
        start = real.monotonic()
        time.sleep(0.03)
        assert real.monotonic() - start >= 0.03
        child.communicate(b"\n", timeout=60)
    assert child.returncode == 0
    return world.clock.monotonic()


def a_child_that_has_ended_does_not_hold_time_back(world):
    subprocess.run([sys.executable, "-S", "-c", ""], check=True)
    time.sleep(_DAY)
    assert not threading.Event().wait(_DAY)
    return world.clock.monotonic()


def a_socket_is_really_awaited(world):
    with socket.create_server(("127.0.0.1", 0)) as server:
        with world.without_world():
            caller = threading.Timer(0.03, lambda: socket.create_connection(address).close())
            address = server.getsockname()
            caller.start()
        assert select.select([server], [], [], 30)[0] == [server]
        caller.join()
    return world.clock.monotonic()


def an_alarm_interrupts_a_sleep(world):
    if os.name == "posix":
        signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        assert _raises(ZeroDivisionError, time.sleep, 30)
    return world.clock.monotonic()
