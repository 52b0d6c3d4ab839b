"""An MQTT connection that acknowledges when told to and publishes in batches.

aiomqtt acknowledges a message before anyone has read it, ignores a refused publish and hides
what the broker says on connecting. This subclass takes over those callbacks and paho's socket
reads, which is why the versions of both are pinned.
"""

import asyncio
import contextlib
import io
import socket
import ssl
from collections.abc import Callable, Iterable
from typing import Any, Final, Self

import aiomqtt
from paho.mqtt.client import MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from stream_devig.service.daemon import Denied, Unavailable
from stream_devig.service.mqtt_login import explain, tls_context
from stream_devig.service.mqtt_messages import RELAYED, Message, Publication
from stream_devig.service.mqtt_settings import MqttAddress, MqttSettings

_TIMEOUT: Final = 15
_WINDOW: Final = 5000
_INBOX_BYTES: Final = 16 * 1024 * 1024
_MESSAGE_OVERHEAD: Final = 256
_READ_BYTES: Final = 128 * 1024


class Connection(aiomqtt.Client):
    """Good for one `async with`. Raises `Unavailable`, or `Denied` if settings are at fault.

    The broker keeps the session for `session_expiry` seconds after the connection ends.
    """

    def __init__(
        self,
        address: MqttAddress,
        settings: MqttSettings,
        client_id: str,
        session_expiry: int,
        version_5: bool = True,
    ) -> None:
        session: dict[str, Any] = {"clean_session": False}
        if version_5:
            wishes = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            wishes.SessionExpiryInterval = session_expiry
            wishes.ReceiveMaximum = _WINDOW
            session = {
                "protocol": aiomqtt.ProtocolVersion.V5,
                "clean_start": False,
                "properties": wishes,
            }
        super().__init__(
            address.host,
            address.port,
            username=settings.mqtt_username,
            password=settings.password(),
            identifier=client_id,
            tls_context=tls_context(settings) if address.tls else None,
            timeout=_TIMEOUT,
            keepalive=30,
            max_inflight_messages=0,
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
            **session,
        )
        self._client.manual_ack_set(True)
        self._client.disable_logger()
        self._address = address
        self._version_5 = version_5
        self._changed = asyncio.Event()
        self._inbox: list[Message] = []
        self._inbox_bytes = 0
        self._buffered: io.BytesIO | None = None
        self._unconfirmed = 0
        self._refusal: ReasonCode | None = None
        self._granted: ReasonCode | None = None
        self._window = _WINDOW
        self.session_present = False
        self.largest_packet = 2**28

    async def __aenter__(self) -> Self:
        try:
            await super().__aenter__()
        except aiomqtt.MqttError as error:
            self._client._sock_close()
            raise explain(error, self._address) from None
        self._disconnected.add_done_callback(self._on_lost)
        self._client.on_socket_register_write = self._write_when_possible
        self._client._sock_recv = self._recv_buffered  # type: ignore[method-assign]
        self._listen()
        return self

    async def __aexit__(self, *_: Any) -> None:
        # Acknowledgements are queued ahead of the goodbye, so a clean stop loses none.
        try:
            self._client.disconnect()
            await asyncio.wait([self._disconnected], timeout=2)
        finally:
            self._client._sock_close()

    async def follow(self, topic_filter: str) -> None:
        """Subscribe at QoS 1. Retained messages come only if the subscription is new."""
        how: dict[str, Any] = {"qos": 1}
        if self._version_5:
            handling = SubscribeOptions.RETAIN_SEND_IF_NEW_SUB
            how = {"options": SubscribeOptions(qos=1, retainHandling=handling)}
        self._client.subscribe(topic_filter, **how)
        # A resumed session's backlog comes ahead of the answer, and may be more than we can hold.
        await self._until(lambda: self._granted is not None or bool(self._inbox))

    async def receive(self) -> list[Message]:
        """Every message that has arrived, at least one. None is acknowledged yet."""
        await self._until(lambda: bool(self._inbox), None)
        messages, self._inbox = self._inbox, []
        if self._inbox_bytes >= _INBOX_BYTES:
            self._listen()
        self._inbox_bytes = 0
        return messages

    def acknowledge(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self._client.ack(message.mid, message.qos)
        self._flush()

    async def publish_all(self, publications: Iterable[Publication]) -> int:
        """Publish in order at QoS 1, and return how many once the broker has accepted all."""
        count = 0
        for topic, payload, retain, packed in publications:
            if self._unconfirmed >= self._window:
                await self._await_confirmations(self._window - 1)
            self._client.publish(topic, payload, 1, retain, packed)
            self._unconfirmed += 1
            count += 1
        await self._await_confirmations(0)
        return count

    def check(self) -> None:
        """Raise if the connection is lost, or the subscription refused."""
        if self._granted is not None and self._granted != 1:
            raise Denied(
                f"{self._address} did not grant a QoS 1 subscription ({self._granted}): "
                "check the broker's access rules"
            )
        if self._disconnected.done():
            cause = self._disconnected.exception() or "closed by the broker"
            raise Unavailable(
                f"lost the connection to {self._address} ({cause}); if this repeats, "
                f"see whether another process uses the client id {self.identifier}"
            )

    async def _await_confirmations(self, at_most: int) -> None:
        self._flush()
        await self._until(lambda: self._unconfirmed <= at_most)
        if self._refusal is not None:
            raise Unavailable(
                f"{self._address} refused a message ({self._refusal}): "
                "check that the broker lets this user publish under the topic prefix"
            )

    async def _until(self, is_so: Callable[[], bool], seconds: float | None = _TIMEOUT) -> None:
        self.check()
        try:
            async with asyncio.timeout(seconds):
                while not is_so():
                    self._changed.clear()
                    await self._changed.wait()
                    self.check()
        except TimeoutError:
            raise Unavailable(f"{self._address} did not answer in {seconds} s") from None

    def _listen(self) -> None:
        if sock := self._client.socket():
            self._loop.add_reader(sock.fileno(), self._read, sock)

    def _write_when_possible(self, client: Any, userdata: Any, sock: Any) -> None:
        """aiomqtt puts this off by a turn of the loop, when the socket may be closed."""
        self._loop.add_writer(sock.fileno(), client.loop_write)

    def _read(self, sock: Any) -> None:
        """Read the socket once. paho would make four system calls for each packet."""
        try:
            received = sock.recv(_READ_BYTES)
        except BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError:
            return
        except OSError:
            received = b""
        self._buffered = io.BytesIO(received) if received else None
        try:
            while (
                self._client.loop_read() == 0
                and self._buffered
                and self._buffered.tell() < len(received)
            ):
                pass
        except Exception as error:
            if not self._disconnected.done():
                self._disconnected.set_exception(error)
        if self._inbox_bytes >= _INBOX_BYTES and self._client.socket():
            # QoS 0 has no flow control, so let TCP hold the rest back.
            self._loop.remove_reader(sock.fileno())
        self._changed.set()

    def _recv_buffered(self, bufsize: int) -> bytes:
        """Stands in for the socket's `recv`. No buffer means that the broker has hung up."""
        if self._buffered is None:
            return b""
        if data := self._buffered.read(bufsize):
            return data
        raise BlockingIOError

    def _flush(self) -> None:
        """Write what is queued, with Nagle's algorithm on meanwhile to join the small packets."""
        sock: Any = self._client.socket()
        with contextlib.suppress(OSError, AttributeError):  # The connection is lost.
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 0)
            self._client.loop_write()
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _on_lost(self, disconnected: asyncio.Future[None]) -> None:
        disconnected.exception()
        self._changed.set()

    def _on_connect(
        self, client: Any, userdata: Any, flags: Any, reason_code: ReasonCode, offer: Any = None
    ) -> None:
        self.session_present = flags.session_present
        self._window = min(_WINDOW, getattr(offer, "ReceiveMaximum", _WINDOW))
        self.largest_packet = getattr(offer, "MaximumPacketSize", self.largest_packet)
        super()._on_connect(client, userdata, flags, reason_code, offer)

    def _on_disconnect(self, *arguments: Any) -> None:
        if not self._connected.done():
            self._connected.set_exception(aiomqtt.MqttError("it closed the connection"))
        super()._on_disconnect(*arguments)

    def _on_subscribe(
        self, client: Any, userdata: Any, mid: int, reason_codes: list[ReasonCode], _: Any = None
    ) -> None:
        self._granted = reason_codes[0]

    def _on_message(self, client: Any, userdata: Any, message: MQTTMessage) -> None:
        is_relayed = RELAYED in getattr(message.properties, "UserProperty", ())
        self._inbox.append(
            Message(
                message.topic,
                bytes(message.payload),
                message.retain,
                is_relayed,
                message.mid,
                message.qos,
            )
        )
        self._inbox_bytes += len(message.payload) + _MESSAGE_OVERHEAD
        self._changed.set()

    def _on_publish(
        self, client: Any, userdata: Any, mid: int, reason_code: ReasonCode, _: Properties
    ) -> None:
        self._unconfirmed -= 1
        if reason_code.is_failure:
            self._refusal = reason_code
