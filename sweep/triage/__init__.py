"""From a finding to its fix: repro, shrink, bisect and errata export."""
