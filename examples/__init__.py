"""Small programs that train real models on ms_ops."""
