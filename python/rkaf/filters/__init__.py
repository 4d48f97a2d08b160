"""The filters. Each class is its parameters; the algorithms live in Rust."""
