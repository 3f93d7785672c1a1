"""A site's side of MQTT."""
