"""Text in, text out: `Chat("model.litertlm").send("Hello")`. It needs the package's extra `chat`."""

from linnet.chat._chat import CacheFullError, Chat
from linnet.chat._template import Message

__all__ = ["CacheFullError", "Chat", "Message"]
