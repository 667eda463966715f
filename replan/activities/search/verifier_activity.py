"""The activity by which a search asks a learned verifier. Texts come as a blob, which keeps them out of Temporal."""

from typing import Annotated, Any

import msgspec
import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError

from replan.runtime import messages
from replan.storage.blobs import Blobs
from replan.verifiers.service import Service
from replan.verifiers.specs import VerifierError
from replan.verifiers.verifier import Request

log = structlog.get_logger()


class _Order(msgspec.Struct):
    blob: str
    max_tokens: Annotated[int, msgspec.Meta(ge=0)]
    verifier: str | None = None


class _Texts(msgspec.Struct):
    prompt: str
    candidates: list[str]


class Scoring:
    def __init__(self, blobs: Blobs, service: Service) -> None:
        self._blobs, self._service = blobs, service

    @activity.defn(name=messages.SCORE)
    async def score(self, given: dict[str, Any]) -> dict[str, Any]:
        try:
            order = msgspec.convert(given, _Order)
            texts = msgspec.json.decode(await self._blobs.load(order.blob), type=_Texts)
            request = Request(texts.prompt, texts.candidates, order.max_tokens)
            answer = await self._service.score(order.verifier, request)
        except (msgspec.DecodeError, VerifierError) as error:
            raise ApplicationError(str(error), type="Refused", non_retryable=True) from None
        if answer.unscored:
            reasons = sorted(set(answer.unscored.values()))
            log.warning("candidates got no score", verifier=order.verifier, count=len(answer.unscored), why=reasons)
        return {"scores": answer.scores, "steps": answer.steps, "tokens": answer.tokens}
