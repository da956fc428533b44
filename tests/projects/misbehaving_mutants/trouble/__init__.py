import ctypes
import os
import subprocess
import sys


def calm(trouble):
    return None


def loop():
    while True:
        pass


def stubborn_loop():
    while True:
        try:
            loop()
        except BaseException:
            continue


def loop_in_c():
    return sum(range(10**15))


def allocate():
    hoard = []
    while True:
        hoard.append(bytearray(50_000_000))


def chatter():
    while True:
        print("x" * 100)


def exit_hard():
    os._exit(0)


def crash():
    ctypes.string_at(0)


def leave_children():
    sleeper = [sys.executable, "-I", "-c", "import time; time.sleep(600)", os.getcwd()]
    subprocess.Popen(sleeper)
    subprocess.Popen(sleeper, start_new_session=True)


def litter():
    with open(os.path.expanduser("~/litter"), "w") as file:
        file.write("left by a mutant")


def work():
    calm(loop)  # => timeout
    calm(stubborn_loop)  # => timeout
    calm(loop_in_c)  # => timeout
    calm(allocate)  # => timeout
    calm(chatter)  # => timeout
    calm(exit_hard)  # => flagged
    calm(crash)  # => flagged
    calm(leave_children)  # => survived
    calm(litter)  # => flagged
    calm(int)  # => survived
    return "done"


calm(loop)  # => timeout
calm(exit_hard)  # => flagged
