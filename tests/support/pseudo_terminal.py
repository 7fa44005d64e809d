"""A Python program in a pseudo-terminal, and the screen that it draws."""

import codecs
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import sys
import termios

_CODE = re.compile(r"\x1b\[([?\d;]*) ?([a-zA-Z])|([^\x1b])", re.S)
_LOGIN = "import os; os.login_tty(os.dup(0))\n"  # so that Ctrl-C is a signal, as it is in a shell
_PATIENCE = 120  # seconds of silence, after which the program has hung


class Terminal:
    """It obeys the codes that move the cursor and erase. Its screen has no edge, so no line is wrapped."""

    def __init__(self, program, arguments, *, columns=60, **env):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 30, columns, 0, 0))
        own = {"TERM": "xterm-256color", "PROMPT_TOOLKIT_NO_CPR": "1", "PYTHONUTF8": "1", **env}
        overriding = {"COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"}
        env = {name: value for name, value in os.environ.items() if name not in overriding} | own
        command = [sys.executable, "-c", _LOGIN + program, *arguments]
        self.process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, env=env)
        os.close(slave)
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self.output = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    def type(self, keys):
        os.write(self._master, keys.encode())

    def read_until(self, is_done):
        while not is_done(self.screen):
            assert select.select([self._master], [], [], _PATIENCE)[0], self.screen
            try:
                data = os.read(self._master, 2**16)
            except OSError:
                data = b""
            assert data, f"The program has ended:\n{self.screen}"
            self.output += self._decoder.decode(data)
        return self.screen

    @property
    def screen(self):
        rows, row, column = [""], 0, 0
        for numbers, command, character in _CODE.findall(self.output):
            count = int(numbers) if numbers.isdigit() else 1
            if character == "\r":
                column = 0
            elif character == "\n" or command == "B":
                row += count
                rows += [""] * (row + 1 - len(rows))
            elif character == "\b" or command == "D":
                column = max(0, column - count)
            elif character:
                rows[row] = rows[row].ljust(column)[:column] + character + rows[row][column + 1 :]
                column += 1
            elif command == "A":
                row = max(0, row - count)
            elif command == "C":
                column += count
            elif command in "JK":
                rows[row] = "" if numbers == "2" else rows[row][:column]
                rows = rows[: row + 1] if command == "J" else rows
        return "\n".join(line.rstrip(" ") for line in rows).rstrip("\n")
