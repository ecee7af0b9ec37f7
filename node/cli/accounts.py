"""`mammonode users` and `mammonode tokens`"""

import sys
from typing import Annotated

import typer

from node.cli.print_records import print_table
from node.cli.shared import Config, open_node, shell_actor
from node.web.accounts.roles import Role

users_app = typer.Typer(help="Manage who may sign in to the console.", no_args_is_help=True)
tokens_app = typer.Typer(help="Manage the tokens for the API and for STOW-RS.", no_args_is_help=True)

RoleOption = Annotated[Role, typer.Option(case_sensitive=False)]
FromStdin = Annotated[
    bool, typer.Option("--password-stdin", help="Read the password from standard input, and print no link.")
]


@users_app.command("add")
def add_user(name: str, role: RoleOption, password_stdin: FromStdin = False, config: Config = None) -> None:
    """Add a user, and print the one-time link at which they choose a password."""
    from node.web.accounts import users

    settings, database = open_node(config)
    password = sys.stdin.readline().rstrip("\r\n") if password_stdin else None
    key = users.add_user(database, shell_actor(), name, role, password)
    print(users.link_to(settings, key) if key else "The user can sign in.")


@users_app.command("reset")
def reset_user(name: str, config: Config = None) -> None:
    """End a user's password and sessions, and print a one-time link for a new password."""
    from node.web.accounts import users

    settings, database = open_node(config)
    print(users.link_to(settings, users.reset_user(database, shell_actor(), name)))


@users_app.command("role")
def change_role(name: str, role: Role, config: Config = None) -> None:
    """Give a user another role."""
    from node.web.accounts import users

    print(users.change_role(open_node(config)[1], shell_actor(), name, role))


@users_app.command("remove")
def remove_user(name: str, config: Config = None) -> None:
    """Remove a user, and end their sessions and those of their tokens that show patients."""
    from node.web.accounts import users

    print(users.remove_user(open_node(config)[1], shell_actor(), name))


@users_app.command("list")
def list_users(config: Config = None) -> None:
    """List the users."""
    from node.web.accounts import users

    print_table(users.list_users(open_node(config)[1]), "name role has_password created_at")


@tokens_app.command("add")
def add_token(name: str, role: RoleOption, config: Config = None) -> None:
    """Make a token and print it, this once. The role `sender` is for STOW-RS."""
    from node.web.accounts import tokens

    print(tokens.add_token(open_node(config)[1], shell_actor(), name, role))


@tokens_app.command("revoke")
def revoke_token(name: str, config: Config = None) -> None:
    """End a token at once."""
    from node.web.accounts import tokens

    tokens.revoke_token(open_node(config)[1], shell_actor(), name)
    print("The token is revoked.")


@tokens_app.command("list")
def list_tokens(config: Config = None) -> None:
    """List the tokens' names, roles and makers."""
    from node.web.accounts import tokens

    print_table(tokens.list_tokens(open_node(config)[1]), "name role created_at made_by")
