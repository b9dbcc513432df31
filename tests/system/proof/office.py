"""Who may decide what, and what people do about a call that waits for an approver. Both suites share it."""

from dataclasses import dataclass

from sureloop_platform.users.ids import user_id_of
from tests.harness.sites import HOME, token

SMALL, LARGE = "refunds:small", "refunds:large"
MOST = 100
# What checks take out: of a user's message, and of the model's reply. The last is refused outright.
CARD, PIN, RUDE = "4111-1111", "pin-9999", "you-fool"


@dataclass(frozen=True)
class Person:
    tenant: str
    name: str
    scopes: tuple[str, ...] = ()

    @property
    def id(self):
        return user_id_of("" if self.tenant == HOME else self.tenant, self.name)

    @property
    def headers(self):
        return {"Authorization": f"Bearer {token(self.name, ' '.join(self.scopes), org_id=self.tenant)}"}

    def may_approve(self, requester, scope):
        return self.tenant == requester.tenant and self.name != requester.name and scope in self.scopes


@dataclass
class Decision:
    """One request to the inbox. It is noted before it is sent, since its answer may be lost."""

    by: Person
    id: str
    body: dict
    # The approval as their inbox listed it, if it did.
    seen: dict | None
    status: int | None = None

    @property
    def may_have_won(self):
        return self.status in (None, 200, 202, 504)


TENANTS = (HOME, "acme")
STAFF = [
    Person(tenant, name, scopes)
    for tenant in TENANTS
    for name, scopes in [("meg", (SMALL,)), ("max", (SMALL, LARGE)), ("lea", (LARGE,)), ("oli", ())]
]


def member_of_staff(tenant):
    return Person(tenant, "sam", ("sureloop:staff",))


def approver_of(amount):
    """For the tools that choose by it."""
    return None if amount < 2 else SMALL if amount == 2 else LARGE


def screened(text):
    return text.replace(CARD, "[card]") if CARD in text else None


def redacted(text):
    return text.replace(PIN, "[pin]") if PIN in text else None


def rounds(chance, requester, scope):
    """Lists of (person, body) to send at once. An empty list means waiting until the call has expired."""
    rightful = [person for person in STAFF if person.may_approve(requester, scope)]

    def manager():
        if chance.random() < 0.2:
            return chance.choice(rightful), {"approved": False}
        amount = chance.choice([None] * 5 + [0, 2, 7, 7, MOST + 1, "many"])
        edit = {} if amount is None else {"editedArgs": {"n": amount}}
        return chance.choice(rightful), {"approved": True, **edit}

    if chance.random() < 0.3:
        outsider = chance.choice([person for person in STAFF if person not in rightful])
        yield [(outsider, {"approved": chance.random() < 0.8})]
    if chance.random() < 0.3:
        yield [(requester, {"approved": True})]
    if chance.random() < 0.15:
        yield []
    withdrawal = [(requester, {"approved": False})] * (chance.random() < 0.15)
    yield (first := [manager() for _ in range(chance.choice([1, 1, 2]))] + withdrawal)
    yield chance.choice([first[:1], [manager()]])
