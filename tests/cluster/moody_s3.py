"""As much of S3 as afaray uses, on loopback, with faults on demand."""

import io
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

BUCKET = "sweeps"


class MoodyS3(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.objects, self.parts = {}, {}
        self.fault = None
        """The answer to every request: a status, and the server's own code or None. Status 0 hangs up."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        body = self._body()
        status, content = self._refusal(*self.server.fault) if self.server.fault else self._answer(body)
        if not status:
            self.close_connection = True
            return
        self.send_response(status)
        headers = {"Content-Length": len(content), "ETag": '"0"', "Last-Modified": formatdate(0, usegmt=True)}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _serve

    def _body(self):
        if "Transfer-Encoding" in self.headers:
            body = _joined(self.rfile)
        else:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return _joined(io.BytesIO(body)) if "aws-chunked" in self.headers.get("Content-Encoding", "") else body

    def _refusal(self, status, code):
        return status, f"<Error><Code>{code}</Code><Message>No.</Message></Error>".encode() if code else b""

    def _answer(self, body):
        objects, parts, url = self.server.objects, self.server.parts, urlsplit(self.path)
        key, query = url.path.removeprefix(f"/{BUCKET}").removeprefix("/"), parse_qs(url.query, keep_blank_values=True)
        if self.command == "PUT":
            (parts if "uploadId" in query else objects)[key] = body
        elif self.command == "POST":
            if "uploadId" not in query:
                return 200, b"<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>"
            objects[key] = parts[key]
            return 200, b"<CompleteMultipartUploadResult><ETag>0</ETag></CompleteMultipartUploadResult>"
        elif self.command == "DELETE":
            objects.pop(key, None)
        elif "prefix" in query:
            found = {name: content for name, content in objects.items() if name.startswith(query["prefix"][0])}
            listed = "".join(f"<Contents><Key>{name}</Key><Size>{len(found[name])}</Size></Contents>" for name in found)
            return 200, f"<ListBucketResult><KeyCount>{len(found)}</KeyCount>{listed}</ListBucketResult>".encode()
        elif key not in objects:
            return 404, b""
        elif "Range" in self.headers:
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            return 206, objects[key][first : last + 1]
        else:
            return 200, objects[key]
        return 200, b""

    def log_message(self, *_):
        pass


def _joined(chunks):
    body = b""
    while size := int(chunks.readline().partition(b";")[0], 16):
        body += chunks.read(size + 2)[:size]
    while chunks.readline().strip():
        pass  # checksums
    return body
