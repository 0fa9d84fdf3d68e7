"""The valid recipes that several topics start from."""

from mls_driver.faults import items
from mls_driver.faults.entries import Joining, JoiningExternally
from mls_driver.faults.forger import CAT
from mls_driver.faults.recipes import Adding, Commit, ExternalCommit, Message

COMMIT = Commit()
PUBLIC_COMMIT = Commit(handshake="public")
PRIVATE_COMMIT = Commit(handshake="private")
ADD = Commit(proposals=[items.add()])
REMOVE = Commit(proposals=[items.remove(CAT)])
UPDATE = Commit(proposals=[items.sent(items.update())])
PROPOSAL = Commit(proposals=[items.sent(items.add())])
EXTENSIONS = Commit(proposals=[items.extensions(items.required())])
NO_EXTENSIONS = Commit(proposals=[items.extensions()])
EXTERNAL_COMMIT = ExternalCommit(proposals=[items.external_init])
MESSAGE = Message()
KEY_PACKAGE = Adding()
WELCOME = Joining()
GROUP_INFO = JoiningExternally()
