"""The mistakes that the checks recognize, each with a hint that does not give the answer."""

HINTS = {
    "terminal": "You bootstrap after the episode has terminated. What can follow a terminal state?",
    "truncation": "You treat a time limit as the end of the task. Had the world really stopped?",
    "first tie": "When actions tie, you always take the same one. Is it better than the others?",
    "epsilon reversed": "You explore when you should exploit. Which of the two has chance epsilon?",
    "non-greedy only": "Exploring never picks the greedy action. Which actions may it pick?",
    "reseeded": "Your random choice comes out the same every time. Is a generator seeded anew?",
    "argmax": "Your target holds an action's number. Do you want where the best is, or how good?",
    "no gamma": "Your result does not discount. Should a later reward count as much as this one?",
    "no estimate": "Your step ignores the current estimate. What should a correct one change by?",
    "sarsa max": "You bootstrap from the best next action. Is that always the one that you take?",
    "drawn twice": "The action in your target is not the one taken next. How often do you choose?",
    "tied shares": "Your target goes wrong when actions tie. Do your probabilities sum to 1 then?",
    "last visit": "You keep the wrong visit. Going backwards, which visit do you meet first?",
    "inverted": "Your ratio is upside down. Should an episode the target likes count less?",
    "one table": "The same estimates choose the action and value it. Why keep two of them?",
    "attached": "Gradients flow through your target. Should the target move to meet the estimate?",
    "broadcast": "A column of shape (B, 1) met a row of shape (B,). Print the shapes of both.",
    "illegal": "An action that is not allowed affects your result. Where do you use `legal`?",
    "residual": "The next state's features are in the wrong place. Which estimates should move?",
    "unweighted": "Every state counts alike in your update. How often is each one visited?",
    "changed argument": "You change an array that you were given. Does its owner still need it?",
    "integers": "Your result is wrong when rewards are whole numbers. What is your array's dtype?",
    "rounded": "Your result is rounded when rewards are whole numbers. Which dtype holds it?",
    "skipped zero": "You skip an action that the target never takes. Could this be its episode?",
    "taken action": "You bootstrap from the action taken next. Which one does Q-learning assume?",
    "transposed": "You sum over the wrong axis of P. Which index is the next state?",
    "no floor": "Your schedule goes on past its end. What should it give from then on?",
    "spread": "That is not the standard error of a mean. How does it depend on the number of runs?",
    "degrees": "Your standard deviation is a little too small. Which denominator does it have?",
    "shared row": "Learning in one state changes another. Does each have an array of its own?",
    "same grids": "Your tilings all lie on top of each other. What sets them apart?",
    "shared tiles": "Far-off points, or different tilings, share a tile. Is each index unique?",
    "accumulating": "A trace grows past 1 when its tile is active again. Should it replace or add?",
    "whole step": "Each weight takes the whole step. How many of them add up to one value?",
    "stale": "The buffer keeps the wrong steps once it is full. Which should make room?",
    "unfilled": "You sample a row that was never stored whole. Which rows are filled, and in step?",
    "bounded output": "Your network's outputs are confined. Can an action value be any number?",
    "no target network": "Your targets move with each update. Which network should supply them?",
    "old gradients": "Your second update is wrong, though the first is right. What is left over?",
}


class Wrong(Exception):
    """A failed check. `mistake` is a key of HINTS, if we recognized one."""

    def __init__(self, message: str = "", mistake: str | None = None) -> None:
        super().__init__(HINTS[mistake] if mistake else message)
        self.mistake = mistake
