"""The call to the language model, through the OpenAI SDK."""

import os

from openai import OpenAI
from openai.types.chat import ChatCompletion

from repair.prompt import SYSTEM

MODEL = "repair-small"
MAX_TOKENS = 200

_completions = OpenAI(
    base_url=os.environ.get("REPAIR_MODEL_URL", "http://127.0.0.1:8471/v1"),
    api_key=os.environ.get("REPAIR_MODEL_KEY", "unset"),
).chat.completions


def complete(prompt: str) -> ChatCompletion:
    return _completions.create(
        model=MODEL,
        max_tokens=MAX_TOKENS,
        temperature=0,
        messages=[{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}],
    )
