"""HTTP/1.1 for clients that offer to upgrade, as Java's HttpClient and `curl --http2` do."""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class DecliningUpgrades(HttpToolsProtocol):
    """The parser takes what follows such a request's head for another protocol, and so drops the body.

    A server may ignore the offer (RFC 9110, section 7.8), so the request is parsed again without it.
    """

    _declined = False

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        while data:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                data = self._without_offer() + data[upgrade.args[0] :] if self._declined else b""
            except httptools.HttpParserError:
                return self.send_400_response("Invalid HTTP request received.")
        return None

    def on_headers_complete(self) -> None:
        self._declined = self.parser.should_upgrade() and any(name == b"upgrade" for name, _ in self.headers)
        if not self._declined:
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self._declined:
            super().on_message_complete()

    def _without_offer(self) -> bytes:
        start = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        fields = [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
        return b"\r\n".join([start, *fields, b"", b""])
