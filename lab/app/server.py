"""The ASGI application that Streamlit serves, behind authentication if a password is set."""

import os
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from lab.app.basic_auth import PASSWORD_VARIABLE, BasicAuthMiddleware

_password = os.environ.get(PASSWORD_VARIABLE)
app = st.App(
    Path(__file__).with_name("main.py"), middleware=[Middleware(BasicAuthMiddleware, _password)] if _password else []
)
