"""Code that works on a real machine, and so has to work in every world."""

import copy
import datetime
import getpass
import os
import pickle
import platform
import random
import shutil
import socket
import tempfile
import time
import uuid
from pathlib import Path
from unittest import mock

_IMPORTED_AT = time.time()


def _mtimes(*paths):
    return [os.stat(path).st_mtime_ns for path in paths]


def stand_ins_behave_like_builtins(world):
    class Holder:
        timer = time.monotonic

    assert Holder().timer() > 0
    for function in (time.monotonic, time.sleep, os.listdir, os.getpid):
        assert pickle.loads(pickle.dumps(function)) is function is copy.deepcopy(function)
    assert time.sleep.__name__ == "sleep"
    assert os.name != "posix" or {os.stat, os.scandir, os.listdir} <= os.supports_fd
    with mock.patch("time.sleep", autospec=True) as sleep:
        time.sleep(3)
    sleep.assert_called_once_with(3)


def calls_come_after_imports(world):
    assert time.time() > _IMPORTED_AT


def wall_clocks_agree(world):
    assert abs(datetime.datetime.now().timestamp() - time.time()) < 0.01
    assert abs((uuid.uuid1().time - 0x01B21DD213814000) / 1e7 - time.time()) < 0.01


def files_age_on_the_virtual_clock(world):
    folder = Path(tempfile.mkdtemp())
    old, log, new = folder / "old", folder / "log", folder / "new"
    old.write_bytes(b"1")
    with log.open("wb", buffering=0) as still_open:
        time.sleep(100)
        still_open.write(b"2")
        time.sleep(100)
    new.write_bytes(b"3")
    ages = [round(time.time() - path.stat().st_mtime) for path in (old, log, new)]
    assert ages == [200, 100, 0]
    entries = sorted(os.scandir(folder), key=lambda entry: entry.stat().st_mtime_ns)
    assert [entry.name for entry in entries] == ["old", "log", "new"]
    assert all(isinstance(entry, os.DirEntry) and entry.is_file() for entry in entries)
    old.write_bytes(b"1")
    assert _mtimes(old) > _mtimes(new)


def file_times_survive_moves_and_copies(world):
    folder = Path(tempfile.mkdtemp())
    (folder / "a").write_bytes(b"")
    written = _mtimes(folder / "a")
    time.sleep(100)
    os.rename(folder / "a", folder / "b")
    copied = shutil.copytree(folder, Path(tempfile.mkdtemp(), "copy"))
    assert _mtimes(folder / "b") == _mtimes(copied / "b") == written
    os.utime(folder / "b", (12345, 12345))
    assert (folder / "b").stat().st_mtime == 12345
    shutil.rmtree(folder)


def paths_need_not_be_ascii(world):
    folder = Path(tempfile.mkdtemp())
    (folder / "Zoë").write_text("ü", encoding="utf-8")
    assert os.listdir(folder) == ["Zoë"]


def seeded_generators_keep_their_values(world):
    random.seed(1)
    assert random.random() == random.Random(1).random() == 0.13436424411240122
    assert len({uuid.uuid4() for _ in range(100)}) == 100
    assert os.urandom(0) == b"" and len(os.urandom(1000)) == 1000


def the_pid_names_this_process(world):
    import psutil

    assert os.getpid() > 2**22
    assert psutil.Process(os.getpid()) == psutil.Process()
    if os.name == "posix":
        assert os.getpgid(os.getpid()) == os.getpgrp()
        os.kill(os.getpid(), 0)


def the_host_name_is_this_machine(world):
    name = socket.gethostname()
    assert name == platform.node() == socket.getfqdn()
    assert socket.gethostbyname(name) == socket.gethostbyname("localhost")
    with socket.create_server((name, 0)) as server:
        socket.create_connection((name, server.getsockname()[1])).close()


def the_user_exists(world):
    if os.name == "posix":
        import pwd

        assert pwd.getpwnam(getpass.getuser()).pw_uid == os.getuid()


def time_travel_still_works(world):
    import freezegun
    import time_machine

    before = time.time()
    assert not time_machine.escape_hatch.is_travelling()
    with time_machine.travel("3 March 1999 12:00 UTC"):
        assert datetime.datetime.now(datetime.UTC).year == 1999
        start = time.time()
        time.sleep(60)
        assert 60 <= time.time() - start < 61
    with freezegun.freeze_time("2005-05-05"):
        assert datetime.date.today() == datetime.date(2005, 5, 5)
    assert 60 <= time.time() - before < 62
