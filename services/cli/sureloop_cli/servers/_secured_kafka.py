"""Kafka as production has it: TLS, logins and ACLs."""

from collections.abc import Mapping

from sureloop_cli.servers._kafka import Kafka
from sureloop_cli.servers._ports import HOST, free_port
from sureloop_cli.servers._tls import Tls

_PLAIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"
_SCRAM = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
_PROTOCOLS = "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL"
_SCRAM_MECHANISMS = ("SCRAM-SHA-256", "SCRAM-SHA-512")


class SecuredKafka(Kafka):
    """Allows nothing without an ACL, except on `servers`: that stays open, for the test's administrator.

    `users` gives each one's password, in letters and digits. A client certificate's user is its common name.
    """

    def __init__(self, tls: Tls, users: Mapping[str, str]) -> None:
        super().__init__()
        self._identity = tls
        self._users = users
        self.sasl_servers = f"{HOST}:{free_port()}"
        self.certificate_servers = f"{HOST}:{free_port()}"

    def _first_records(self) -> list[str]:
        return [
            f"--add-scram={mechanism}=[name={name},password={password}]"
            for name, password in self._users.items()
            for mechanism in _SCRAM_MECHANISMS
        ]

    def _settings(self) -> dict[str, str | int]:
        def inline(pem: str) -> str:
            return pem.replace("\n", "\\n")

        settings = super()._settings()
        secured = f",SASL_SSL://{self.sasl_servers},SSL://{self.certificate_servers}"
        passwords = " ".join(f'user_{name}="{password}"' for name, password in self._users.items())
        return settings | {
            "listeners": f"{settings['listeners']}{secured}",
            "advertised.listeners": f"{settings['advertised.listeners']}{secured}",
            "listener.security.protocol.map": _PROTOCOLS,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.key": inline(self._identity.key.read_text()),
            "ssl.keystore.certificate.chain": inline(self._identity.certificate.read_text()),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.certificates": inline(self._identity.authority.read_text()),
            "listener.name.ssl.ssl.client.auth": "required",
            "ssl.principal.mapping.rules": "RULE:^CN=([^,]*).*$/$1/,DEFAULT",
            "sasl.enabled.mechanisms": ",".join(["PLAIN", *_SCRAM_MECHANISMS]),
            "listener.name.sasl_ssl.plain.sasl.jaas.config": f"{_PLAIN} {passwords};",
            **{f"listener.name.sasl_ssl.{m.lower()}.sasl.jaas.config": _SCRAM for m in _SCRAM_MECHANISMS},
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
        }
