"""A distant store on loopback."""

import threading
import time

from remote_servers import Files, Server

DELAY_S = 0.03


def serve_slowly(folder, bytes_per_second):
    """Gives the folder's URL. All answers share one link, and one in 500 is dropped, cut or refused."""
    files, link = Files(folder), threading.Lock()

    def answer(request):
        status, headers, body = files(request)
        time.sleep(DELAY_S)
        with link:
            time.sleep(len(body) / bytes_per_second)
        return status, headers, body

    server = Server(answer)
    server.fault = lambda request: {500: "drop", 1000: "cut", 1499: 503}.get(request.number % 1500)
    return server.url
