"""Six seeded traders share one cell, and each picks a partner from it."""

from mesa import Agent, Model
from mesa.space import MultiGrid


def scenario():
    market = Model()
    market.reset_randomizer(5)
    grid = MultiGrid(2, 2, torus=False)
    traders = [Agent(number, market) for number in range(6)]
    for trader in traders:
        grid.place_agent(trader, (0, 0))
    return [market.random.choice(grid.get_cell_list_contents([(0, 0)])).unique_id for _ in traders]
