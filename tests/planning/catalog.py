"""A small catalog with one case of each thing that planning treats specially."""

from routebus import EndpointSpec, FieldSpec, InMemoryRegistry, ParameterSpec, ToolSpec

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def endpoint(name, description, required=(), fields=(), *, read_only=True, optional=(), **more):
    parameters = [
        ParameterSpec(name=n, required=n in required, json_schema=WHOLE if n.endswith("_id") else TEXT)
        for n in (*required, *optional)
    ]
    outputs = [FieldSpec(name=f, identifier=f.endswith("id")) if isinstance(f, str) else f for f in fields]
    return EndpointSpec(
        name=name,
        description=description,
        parameters=parameters,
        output_fields=outputs,
        read_only=read_only,
        **more,
    )


def measure(name, unit=None, **more):
    return FieldSpec(name=name, semantic_id=name, unit=unit, json_schema={"type": "number"}, **more)


def tools():
    return [
        ToolSpec(
            name="weather",
            description="Weather service",
            endpoints=[
                endpoint(
                    "get_forecast",
                    "Get the weather forecast for a city",
                    ["city"],
                    ["station_id", "temperature", "humidity", "wind_speed"],
                ),
                endpoint("get_alerts", "Get severe weather alerts for a city", ["city"], ["id", "headline"]),
            ],
        ),
        ToolSpec(
            name="materials",
            source_type="calculated",
            license="CC-BY-4.0",
            endpoints=[
                endpoint(
                    "get_electronic",
                    "Get a material's band gap and electronic structure",
                    fields=["material_id", measure("band_gap", "eV"), measure("spin_label")],
                    optional=["formula"],
                )
            ],
        ),
        ToolSpec(
            name="handbook",
            endpoints=[
                endpoint(
                    "get_bulk",
                    "Get a material's density and melting point",
                    fields=["entry_id", measure("density"), measure("melting_point", "K")],
                    optional=["formula"],
                )
            ],
        ),
        ToolSpec(
            name="films",
            endpoints=[
                endpoint("search_movies", "Search for movies by title", ["query"], ["id", "title", "year"]),
                endpoint("get_movie_reviews", "Get the reviews of a movie", ["movie_id"], ["id", "rating"]),
            ],
        ),
        ToolSpec(
            name="mail",
            endpoints=[
                endpoint("send_email", "Send an email", ["recipient"], read_only=False, optional=["subject"]),
                endpoint("list_inbox", "List the emails in the inbox", fields=["id", "sender", "unread"]),
            ],
        ),
        ToolSpec(
            name="payroll",
            description="Confidential compensation records",
            endpoints=[
                endpoint(
                    "get_salary",
                    "Get an employee's salary",
                    ["employee_id"],
                    ["employee_id", measure("annual_bonus", "EUR"), "paygrade"],
                )
            ],
        ),
    ]


def registry(specs=None):
    made = InMemoryRegistry()
    made.update_many(tools() if specs is None else specs)
    return made


def routes(plan):
    return [call.route for call in plan.calls]


def warned(plan, *words):
    return any(all(word in warning for word in words) for warning in plan.warnings)
