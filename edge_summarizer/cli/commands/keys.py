from pathlib import Path

import click


@click.command()
@click.argument("file", type=Path)
def keys(file: Path) -> None:
    """Make a key for an encrypted link: save the secret in FILE, and print the public key.

    If FILE exists, it is left as it is, and its public key is printed again.
    """
    from edge_summarizer.delivery.keys import KeyPair, show_key

    is_new = not file.exists()
    pair = KeyPair.create(file) if is_new else KeyPair.read(file)
    click.echo(f"{file} {'now' if is_new else 'already'} holds a secret key. Its public key is:", err=True)
    click.echo(show_key(pair.public))
