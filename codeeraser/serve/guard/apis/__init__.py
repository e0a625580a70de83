"""The routes that the guard understands."""

from codeeraser.serve.guard.apis import anthropic, describing, native, openai, responses
from codeeraser.serve.guard.apis.route import Route

GENERATING: dict[str, type[Route]] = {
    "/v1/completions": openai.Completions,
    "/v1/chat/completions": openai.Chat,
    "/v1/responses": responses.Responses,
    "/v1/messages": anthropic.Messages,
    "/completion": native.Completion,
    "/completions": native.Completion,
    "/infill": native.Infill,
    "/api/generate": native.Generate,
    "/api/chat": native.Chat,
}
MODELS, ONE_MODEL = "/v1/models", "/v1/models/ID"
_ASKING = "/v1/messages/count_tokens", "/tokenize", "/apply-template", "/api/show"
# They come from another model than the one that generates, and so are not pinned.
EMBEDDING = "/v1/embeddings", "/api/embed", "/api/embeddings"
ROUTES: dict[tuple[str, str], type[Route]] = {
    **{("POST", path): route for path, route in GENERATING.items()},
    **{("POST", path): describing.Description for path in (*_ASKING, *EMBEDDING)},
    **{("GET", path): describing.Description for path in ("/health", "/props", "/api/version")},
    **{("GET", path): describing.OllamaModels for path in ("/api/tags", "/api/ps")},
    ("GET", MODELS): describing.Models,
    ("GET", ONE_MODEL): describing.Model,
}


def usual_path(path: str) -> str:
    """Some clients leave `/v1` out, which not every server allows."""
    if path in ("/chat/completions", "/responses", "/models"):
        return f"/v1{path}"
    return ONE_MODEL if path.startswith(f"{MODELS}/") else path
