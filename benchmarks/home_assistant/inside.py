"""Runs in Home Assistant's own Python: its core and its MQTT integration, and no other.

It prints its entities as a line of JSON whenever they change.
"""

import asyncio
import hashlib
import json
import sys
from pathlib import Path

from homeassistant import auth, bootstrap, config_entries, const, core, exceptions, loader
from homeassistant.components.camera import async_get_image
from homeassistant.setup import async_setup_component


async def main(folder: str, broker_port: int, http_port: int) -> None:
    hass = core.HomeAssistant(folder)
    loader.async_setup(hass)
    hass.config.skip_pip = True
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    config = {"http": {"server_host": ["127.0.0.1"], "server_port": http_port}}
    for name in ("homeassistant", "http"):
        assert await async_setup_component(hass, name, config)
    await hass.async_start()
    # As a user would fill in the dialog.
    dialog = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
    answers = {"broker": "127.0.0.1", "port": broker_port}
    answers["other_settings"] = {"set_ca_cert": "off", "set_client_cert": False}
    result = await hass.config_entries.flow.async_configure(dialog["flow_id"], answers)
    assert result["type"] == "create_entry", result
    print(f"Home Assistant {const.__version__}", flush=True)
    shown = None
    # The benchmark's way to pick an option, as a user would on the dashboard.
    order = Path(folder, "select")
    while True:
        if order.exists() and (option := order.read_text()):
            order.unlink()
            choice = {"entity_id": "select.farm_mode", "option": option}
            await hass.services.async_call("select", "select_option", choice, blocking=True)
        states = {state.entity_id: await describe(hass, state) for state in hass.states.async_all()}
        if states != shown:
            print(json.dumps(shown := states), flush=True)
        await asyncio.sleep(0.1)


async def describe(hass: core.HomeAssistant, state: core.State) -> str:
    if state.domain != "camera" or state.state == "unavailable":
        return state.state
    try:
        return hashlib.sha256((await async_get_image(hass, state.entity_id)).content).hexdigest()[:8]
    except exceptions.HomeAssistantError:
        return "no picture"


asyncio.run(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
