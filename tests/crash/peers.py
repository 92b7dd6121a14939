"""
Starts two ranks and polls for them, as torchrun does. Rank 1 is killed, and rank 0 fails at once
on the closed connection, before their parent has seen either.
"""

import os
import signal
import socket
import subprocess
import sys
import time

if "RANK" not in os.environ:
    ranks = []
    for rank, end in enumerate(socket.socketpair()):
        with end:
            job = {"RANK": str(rank), "WORLD_SIZE": "2", "TORCHELASTIC_RUN_ID": "x"}
            command = [sys.executable, __file__, str(end.fileno())]
            ranks.append(subprocess.Popen(command, env=os.environ | job, pass_fds=[end.fileno()]))
    while ranks[0].poll() is None:
        time.sleep(0.01)
    ranks[1].wait()
    raise ChildProcessError("a rank failed")

peer = socket.socket(fileno=int(sys.argv[1]))
if os.environ["RANK"] == "1":
    peer.recv(1)
    signal.raise_signal(signal.SIGKILL)
peer.send(b"!")
if not peer.recv(1):
    print("closed", file=sys.stderr)
    sys.excepthook = lambda *_: os._exit(1)
    raise ConnectionError("closed by peer")
