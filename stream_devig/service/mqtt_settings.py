"""Where an MQTT broker is and how to get in. Light to import."""

from typing import Annotated, Final
from urllib.parse import urlsplit

from msgspec import Struct

from stream_devig.errors import InputError
from stream_devig.service.settings import read_secret
from stream_devig.settings import about

_PORTS: Final = {"mqtt": 1883, "mqtts": 8883}


class MqttSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    mqtt_username: Annotated[str | None, about("Log in to MQTT as this user.")] = None
    mqtt_password_file: Annotated[
        str | None, about("File of that user's password, or set STREAM_DEVIG_MQTT_PASSWORD.")
    ] = None
    mqtt_ca_file: Annotated[
        str | None, about("PEM file of the MQTT broker's CA, if the system does not trust it.")
    ] = None
    mqtt_cert_file: Annotated[str | None, about("PEM file of an MQTT client certificate.")] = None
    mqtt_key_file: Annotated[str | None, about("PEM file of that certificate's key.")] = None

    def password(self) -> str | None:
        password = read_secret("mqtt_password", self.mqtt_password_file)
        if password and not self.mqtt_username:
            raise InputError("there is an MQTT password but no user: set --mqtt-username")
        return password


class MqttAddress(Struct, frozen=True):
    host: str
    port: int
    tls: bool
    topic: str

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"


def parse_address(url: str, settings: MqttSettings) -> MqttAddress:
    """Read `mqtt[s]://host[:port][/topic]`. The topic is taken as written, `#` included."""
    # No error quotes the URL, in case it holds a password.
    scheme, _, rest = url.partition("://")
    authority, _, topic = rest.partition("/")
    if "@" in authority:
        raise InputError(
            "an MQTT URL must not hold a login, which any process list would show: use "
            "--mqtt-username, and STREAM_DEVIG_MQTT_PASSWORD or --mqtt-password-file"
        )
    try:
        parts = urlsplit("//" + authority)
        default_port = _PORTS[scheme.lower()]
        host, port = parts.hostname or "", parts.port or default_port
        is_valid = host.encode("idna") and parts.netloc == authority
    except KeyError, ValueError:
        is_valid = False
    if not is_valid:
        raise InputError("write an MQTT URL as mqtt://host:port/topic, or mqtts:// for TLS")
    tls = scheme.lower() == "mqtts"
    if not tls and (settings.mqtt_ca_file or settings.mqtt_cert_file):
        raise InputError("an MQTT certificate is set, but mqtt:// has no TLS: use mqtts://")
    if settings.mqtt_key_file and not settings.mqtt_cert_file:
        raise InputError("--mqtt-key-file needs its certificate: add --mqtt-cert-file")
    if not topic.isprintable() or len(topic) > 1024:
        raise InputError("an MQTT topic must be printable text of at most 1,024 characters")
    return MqttAddress(host, port, tls, topic)
