"""`notify`: one subscriber for a whole site, which tells phones and an MQTT broker. It only dials out."""
