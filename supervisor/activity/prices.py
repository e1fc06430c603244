"""What a request to a model costs at its provider's list prices, which genai-prices keeps."""

import contextlib

from harness_adapters.shared.activity import Usage

# These run a model on the user's own machine, under a name for which somebody else may have a price.
_LOCAL_PROVIDERS = ("ollama", "lmstudio", "llama.cpp", "local", "oss")


def price_of(usage: Usage) -> float | None:
    """In dollars. None for a model that has no known price."""
    if usage.provider.lower() in _LOCAL_PROVIDERS:
        return None
    import genai_prices  # it takes longer to load than all the rest, so a seat that uses no tokens does without

    counts = genai_prices.Usage(
        input_tokens=usage.input + usage.cache_read + usage.cache_write,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        cache_write_1h_tokens=min(usage.hour_cache_write, usage.cache_write),
    )
    context = {"speed": usage.speed} if usage.speed else None
    # A gateway has a name of the user's choosing, and then the model's own name tells whose it is.
    for provider in dict.fromkeys((usage.provider or None, None)):
        with contextlib.suppress(LookupError, ValueError):
            price = genai_prices.calc_price(counts, usage.model, provider_id=provider, price_context=context)
            return float(price.total_price)
    return None
