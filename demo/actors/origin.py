"""origin.py PORT DIRECTORY serves files over IPv4 and IPv6, and keeps its connections open."""

import functools
import socket
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class Files(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"


class Server(ThreadingHTTPServer):
    address_family = socket.AF_INET6


Server(("::", int(sys.argv[1])), functools.partial(Files, directory=sys.argv[2])).serve_forever()
