"""Servers as production has them: with TLS only, and Kafka with logins and ACLs."""

import shutil
from collections.abc import Mapping

import httpx
from redis import Redis as RedisClient

from sureloop_cli.servers import Kafka, Minio, Postgres, Redis
from sureloop_cli.servers._ports import HOST, free_port
from sureloop_cli.servers._redis_cluster import RedisNode
from tests.system.operations.certificates import Tls

_PLAIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"
_SCRAM = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
_PROTOCOLS = "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL"
_SCRAM_MECHANISMS = ("SCRAM-SHA-256", "SCRAM-SHA-512")


class _Secured:
    def __init__(self, tls):
        super().__init__()
        self.tls = tls


class SecuredPostgres(_Secured, Postgres):
    def _prepare(self):
        command, owner = super()._prepare(), self._data.stat()
        files = {
            "server.crt": self.tls.certificate.read_text(),
            "server.key": self.tls.key.read_text(),
            "pg_hba.conf": f"hostssl all all {HOST}/32 trust\n",
        }
        for name, text in files.items():
            (self._data / name).write_text(text)
            (self._data / name).chmod(0o600)
            shutil.chown(self._data / name, owner.st_uid, owner.st_gid)
        return [*command, "-c", "ssl=on"]


class SecuredRedis(_Secured, Redis):
    @property
    def url(self):
        return super().url.replace("redis:", "rediss:")

    def _prepare(self):
        return [
            *super()._prepare(),
            *("--maxmemory", "256mb", "--maxmemory-policy", "allkeys-lru"),
            *("--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"),
            *("--tls-cert-file", self.tls.certificate, "--tls-key-file", self.tls.key),
        ]

    def _connect(self):
        return self.tls.trust().wrap_socket(super()._connect(), server_hostname=HOST)


class SecuredRedisNode(SecuredRedis, RedisNode):
    def _prepare(self):
        return [*super()._prepare(), "--tls-cluster", "yes", "--tls-ca-cert-file", self.tls.authority]

    def _client(self):
        return RedisClient.from_url(self.url, decode_responses=True, ssl_ca_certs=self.tls.authority)


class SecuredMinio(_Secured, Minio):
    @property
    def url(self):
        return super().url.replace("http:", "https:")

    def _prepare(self):
        (self.directory / "certs").mkdir(exist_ok=True)
        shutil.copy(self.tls.certificate, self.directory / "certs/public.crt")
        shutil.copy(self.tls.key, self.directory / "certs/private.key")
        return super()._prepare()

    def _is_ready(self):
        try:
            return httpx.get(
                f"{self.url}/minio/health/cluster", verify=self.tls.trust(), trust_env=False
            ).is_success
        except httpx.TransportError:
            return False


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
