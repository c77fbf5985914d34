"""Slow and failing requests for the browser tests, made on the server's side.

Playwright's `page.route` does not do for this: on a busy machine, a request that the page sends
just after the first route is set may still reach the server.
"""

import json
import re
import socket
import threading
from contextlib import contextmanager

from werkzeug import Response


class FaultyNetwork:
    """A WSGI application around `app`. Each fault applies to the paths that match a pattern."""

    def __init__(self, app):
        self._app, self._faults = app, {}

    def __call__(self, environ, start_response):
        faults = self._faults.copy().items()
        matching = (fault for path, fault in faults if re.fullmatch(path, environ["PATH_INFO"]))
        return next(matching, self._app)(environ, start_response)

    def replying(self, path, status, body):
        return self._fault(path, Response(json.dumps(body), status))

    def dropping(self, path):
        def drop(environ, start_response):
            environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
            raise ConnectionAbortedError

        return self._fault(path, drop)

    @contextmanager
    def holding(self, path):
        """Keep requests waiting until the block ends. The semaphore counts them."""
        arrivals, released = threading.Semaphore(0), threading.Event()

        def hold(environ, start_response):
            arrivals.release()
            released.wait()
            return self._app(environ, start_response)

        try:
            with self._fault(path, hold):
                yield arrivals
        finally:
            released.set()

    @contextmanager
    def _fault(self, path, application):
        self._faults[path] = application
        try:
            yield
        finally:
            del self._faults[path]
