"""A `seld` for shell scripts that forks from one warm process, since importing torch outlasts their work."""

import json
import os
import socket
import sys
import traceback


def call(address):
    """Hand this process's arguments, folder, environment and streams to the server; its exit status."""
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], [0, 1, 2])
        server.sendall(json.dumps([sys.argv, os.path.realpath("."), dict(os.environ)]).encode())
        server.shutdown(socket.SHUT_WR)
        return int(server.recv(8) or 1)


def _answer(client, main):
    _, streams, _, _ = socket.recv_fds(client, 1, 3)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    sys.argv, folder, environment = json.load(client.makefile("rb"))
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    try:
        main()
    except SystemExit as end:
        sys.stdout.flush()
        client.sendall(str(end.code or 0).encode())
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def serve(listener):
    import signal

    import torch._dynamo  # noqa: F401  (the first optimiser would import it)

    import seldcli.ensemble.run
    import seldcli.training.run  # noqa: F401
    from seldcli.cli.main import main

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that finished commands need no reaping
    while True:
        with listener.accept()[0] as client:
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                _answer(client, main)


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
