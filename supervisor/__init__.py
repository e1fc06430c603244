"""What happens, one subpackage per job. May import `policies` and `harness_adapters`."""
