"""Each operator's public function and layer."""
