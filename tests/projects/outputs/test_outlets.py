import asyncio
import contextlib
import io
import logging
import queue
import tempfile
import threading
import time
import types
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import outlets


def test_to_mock():
    outlets.to_mock(mock.Mock())


def test_to_fake():
    class Client:
        def complete(self, tools):
            return "hi"

    outlets.to_fake(Client())


def test_to_callback():
    outlets.to_callback(lambda tag: None)


def test_to_append():
    seen = []
    outlets.to_append(seen.append)
    assert len(seen) == 7


def test_to_patched():
    with mock.patch("outlets.notify", autospec=True):
        outlets.to_patched()


def test_to_patched_append(monkeypatch):
    seen = []
    monkeypatch.setattr(outlets, "notify", seen.append)
    outlets.to_patched_append()


def test_to_async_mock():
    asyncio.run(outlets.to_async_mock(mock.AsyncMock()))


def test_to_tasks():
    async def llm(tag):
        return "hi"

    asyncio.run(outlets.to_tasks(llm))


def test_to_fake_from_a_pool():
    outlets.to_fake_from_a_pool(lambda tags: None)


def test_to_file():
    with tempfile.TemporaryDirectory() as folder:
        outlets.to_file(Path(folder, "out.json"))


def test_to_replaced_file(tmp_path):
    outlets.to_replaced_file(str(tmp_path))


def test_to_temporary_file(tmp_path):
    outlets.to_temporary_file(tmp_path)


def test_to_archive(tmp_path):
    outlets.to_archive(tmp_path / "out.zip")


def test_to_large_file(tmp_path):
    outlets.to_large_file(tmp_path / "out.txt")


def test_to_database(tmp_path):
    outlets.to_database(tmp_path / "out.db")


def test_to_file_of_a_program(tmp_path):
    outlets.to_file_of_a_program(tmp_path / "out.txt")


def test_to_stream():
    with io.StringIO() as stream:
        stream.write(str(time.time()))
        outlets.to_stream(stream)


def test_to_bytes_stream():
    outlets.to_bytes_stream(io.BytesIO())


def test_to_open_file(tmp_path):
    with open(tmp_path / "out.json", "w", encoding="utf-8") as file:
        outlets.to_open_file(file)


def test_to_redirected_output():
    with contextlib.redirect_stdout(io.StringIO()):
        outlets.to_redirected_output()


def test_to_kept_stream():
    outlets.Table(io.StringIO()).to_kept_stream()


def test_to_list():
    outlets.to_list([time.time()])


def test_to_attribute():
    outlets.to_attribute(types.SimpleNamespace(id=uuid.uuid4()))


def test_to_queue():
    inbox = queue.Queue()
    outlets.to_queue(inbox)


def test_to_list_by_generator():
    list(outlets.to_list_by_generator(["first"]))


def test_to_thread():
    with ThreadPoolExecutor(2) as pool:
        for _ in range(3):
            pool.submit(outlets.to_thread)


def test_to_iterator():
    assert len(list(outlets.to_iterator())) == 7


def test_to_deep_object():
    outlets.to_deep_object()


def test_to_large_value():
    outlets.to_large_value()


def test_to_late_call():
    for number in range(7001):
        outlets.to_late_call(number)


def test_to_log(tmp_path):
    handlers = [
        logging.FileHandler(tmp_path / "log", delay=True),
        logging.StreamHandler(io.StringIO()),
    ]
    with mock.patch.object(outlets.log, "handlers", handlers):
        outlets.to_log()
    handlers[0].close()


def test_a_file_that_is_removed_again(tmp_path):
    (tmp_path / "input").write_text(str(time.time()))
    outlets.cleans_up(tmp_path)


def test_a_sort_key():
    outlets.least(lambda tag: tag[::-1])


def test_the_rest_of_a_changed_argument():
    outlets.adds_a_field({"id": str(uuid.uuid4())})


def test_a_mock_logger():
    outlets.logs_to(mock.Mock())


def test_an_open_order():
    account = outlets.Account()
    threads = [threading.Thread(target=account.deposit, args=(10**power,)) for power in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert account.deposit(0) == 1111
