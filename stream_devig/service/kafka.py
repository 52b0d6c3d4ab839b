"""Reaching Kafka: client arguments, errors that name their cause, and closing on a deadline."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator
from typing import Any, Final

from aiokafka import AIOKafkaProducer, errors
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

from stream_devig.errors import InputError, StreamDevigError
from stream_devig.service.settings import KafkaSettings, read_secret

DEADLINE: Final = 10.0
"""Seconds that Kafka gets for any one step. In an outage, aiokafka would retry for ever."""
_CLOSE_DEADLINE: Final = 2.0

DENIED: Final = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
    errors.ClusterAuthorizationFailedError,
)


class KafkaUnreachable(StreamDevigError):
    """No broker answers. Unlike other errors here, this one may pass by itself."""


def client_arguments(settings: KafkaSettings) -> dict[str, Any]:
    """Keyword arguments for any aiokafka client. They hold secrets: never log them."""
    return {"bootstrap_servers": _servers(settings), **_connection_arguments(settings)}


@contextlib.asynccontextmanager
async def connected[Client: Any](
    kind: type[Client], settings: KafkaSettings, **options: Any
) -> AsyncIterator[Client]:
    """A started consumer, producer or admin client, which is closed on a deadline.

    Raises `KafkaUnreachable`, or a `StreamDevigError` when TLS or the login is at fault.
    Subscribe a consumer afterwards: joining a group can take longer than starting may.
    """
    client = kind(**client_arguments(settings) | options)
    try:
        try:
            async with asyncio.timeout(2 * DEADLINE):
                await client.start()
        except (errors.KafkaConnectionError, TimeoutError) as error:
            if isinstance(error, TimeoutError) and "transactional_id" in options:
                raise KafkaUnreachable(
                    "Kafka does not start transactions. With fewer than three brokers, check "
                    "their transaction.state.log.replication.factor and min.isr"
                ) from None
            raise await _diagnose(settings) from None
        except DENIED as error:
            raise denied(error) from None
        yield client
    finally:
        await close(client)


async def close(client: Any) -> None:
    """Close a client, dropping whatever Kafka has not taken within two seconds."""
    stopping = asyncio.ensure_future(client.stop() if hasattr(client, "stop") else client.close())
    stopping.add_done_callback(lambda task: task.cancelled() or task.exception())
    await asyncio.wait([stopping], timeout=_CLOSE_DEADLINE)
    stopping.cancel()
    producer = isinstance(client, AIOKafkaProducer)
    if producer and (sender := client._sender.sender_task):
        # The sender answers its first cancellation by waiting for the requests in flight.
        for _ in range(2):
            sender.cancel()
            await asyncio.sleep(0)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_CLOSE_DEADLINE):
            await (client.client if producer else client._client).close()


def denied(error: BaseException) -> StreamDevigError:
    return StreamDevigError(
        f"Kafka denied access ({error!r}): grant this user the rights listed in docs/service.md"
    )


def _servers(settings: KafkaSettings) -> list[str]:
    servers = [server.strip() for server in settings.bootstrap_servers.split(",") if server.strip()]
    try:
        ports = [port for _, port, _ in collect_hosts(servers)]
    except ValueError, IndexError:
        ports = []
    plain = not set("@/") & set(settings.bootstrap_servers)
    if not (plain and ports and all(0 < port < 65_536 for port in ports)):
        # Not quoted, since a URL may hold a password.
        raise InputError("--bootstrap-servers takes host:port pairs, such as 127.0.0.1:9092")
    return servers


def _connection_arguments(settings: KafkaSettings) -> dict[str, Any]:
    context = _tls_context(settings)
    arguments: dict[str, Any] = {
        "client_id": "stream-devig",
        "request_timeout_ms": int(DEADLINE * 1000),
        "ssl_context": context,
        "security_protocol": "SSL" if context else "PLAINTEXT",
    }
    password = read_secret("kafka_password", settings.kafka_password_file)
    if bool(password) != bool(settings.kafka_username):
        raise InputError(
            "a Kafka login needs both --kafka-username and a password, "
            "in STREAM_DEVIG_KAFKA_PASSWORD or --kafka-password-file"
        )
    if password:
        arguments |= {
            "security_protocol": "SASL_" + arguments["security_protocol"],
            "sasl_mechanism": settings.kafka_sasl_mechanism,
            "sasl_plain_username": settings.kafka_username,
            "sasl_plain_password": password,
        }
    return arguments


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext | None:
    if settings.kafka_key_file and not settings.kafka_cert_file:
        raise InputError("--kafka-key-file needs its certificate: add --kafka-cert-file")
    if not (settings.kafka_tls or settings.kafka_ca_file or settings.kafka_cert_file):
        return None
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
    except OSError as error:
        raise InputError(
            f"cannot load --kafka-ca-file ({error.strerror}): give the path of a PEM certificate"
        ) from None
    if settings.kafka_cert_file:
        password = read_secret("kafka_key_password", settings.kafka_key_password_file)
        try:
            # With no password at all, OpenSSL would prompt for one.
            context.load_cert_chain(
                settings.kafka_cert_file, settings.kafka_key_file, password or ""
            )
        except OSError as error:
            raise InputError(
                f"cannot load --kafka-cert-file and --kafka-key-file ({error.strerror}): give "
                "matching PEM files, and any key password in STREAM_DEVIG_KAFKA_KEY_PASSWORD"
            ) from None
    return context


async def _diagnose(settings: KafkaSettings) -> StreamDevigError:
    """Connect once more, since aiokafka gives the same error whatever the cause."""
    host, port, _ = collect_hosts(_servers(settings), randomize=False)[0]
    where = f"Kafka at {settings.bootstrap_servers}"
    try:
        (await create_conn(host, port, **_connection_arguments(settings))).close()
    except ssl.SSLCertVerificationError as error:
        return StreamDevigError(
            f"{where} has a certificate that is not trusted ({error.verify_message}): give its "
            "CA with --kafka-ca-file, and use a host name that the certificate lists"
        )
    except errors.SaslAuthenticationFailed:
        return StreamDevigError(
            f"{where} refused the login: check --kafka-username, the password "
            "and --kafka-sasl-mechanism"
        )
    except errors.UnsupportedSaslMechanismError, errors.IllegalSaslStateError:
        return StreamDevigError(
            f"{where} does not offer {settings.kafka_sasl_mechanism} logins on this port: "
            "change --kafka-sasl-mechanism or the port, or leave out --kafka-username"
        )
    except ssl.SSLError, ConnectionResetError, errors.KafkaError:
        pass
    except OSError as error:
        cause = "connection refused" if isinstance(error, ConnectionError) else error.strerror
        return KafkaUnreachable(
            f"cannot reach {where} ({cause or 'no answer'}): set --bootstrap-servers, or start "
            "a local one with `make broker`. `stream-devig demo` needs no broker"
        )
    return KafkaUnreachable(
        f"{where} accepts a connection but does not serve it. Unless it is still starting, check "
        "its advertised listeners, and whether this port needs TLS (--kafka-tls), a client "
        "certificate (--kafka-cert-file) or a login (--kafka-username)"
    )


def _contains_abort_marker(_: Any, batch: Any) -> bool:
    marker = next(batch, None)
    return marker is not None and ControlRecord.parse(marker.key) == ABORT_MARKER


# Compaction can empty a transaction's marker, and aiokafka 0.15 then fails every
# `read_committed` read of that partition.
PartitionRecords._contains_abort_marker = _contains_abort_marker
