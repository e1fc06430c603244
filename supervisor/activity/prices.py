"""What a request to a model costs at its provider's list prices, which genai-prices keeps."""

import contextlib

from harness_adapters.shared.activity import Usage


def price_of(usage: Usage) -> float | None:
    """In dollars. None for a model that has no known price."""
    import genai_prices  # it takes longer to load than all the rest, so a seat that uses no tokens does without

    counts = genai_prices.Usage(
        input_tokens=usage.input + usage.cache_read + usage.cache_write,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        cache_write_1h_tokens=min(usage.hour_cache_write, usage.cache_write),
    )
    # A gateway has a name of the user's choosing, and then the model's own name tells whose it is.
    for provider in dict.fromkeys((usage.provider or None, None)):
        with contextlib.suppress(LookupError, ValueError):
            return float(genai_prices.calc_price(counts, usage.model, provider_id=provider).total_price)
    return None
