from codeeraser.core.forecast import Forecast, Stage


def test_the_bar_follows_the_work_and_only_the_words_follow_the_clock():
    now = 0
    forecast = Forecast(clock=lambda: now)
    with forecast.task("Downloading", 4) as advance:
        now = 10
        advance(1)
        assert forecast.now() == ("Downloading, about 30 s for this step", None)
    forecast.begin([Stage("Probing", 20, 0.5), Stage("Training", 60, 0.5), Stage("Gate", 99, 0.5)])
    forecast.expect(200)
    with forecast.task("Training, round 1", 10) as advance:
        now = 110
        assert forecast.now() == ("about 2 min left. Training, round 1", 20)
        now = 1000
        assert forecast.now() == ("Training, round 1", 20)
        advance(10)
    percents = [forecast.now()[1]]
    for title in ("Training, round 2", "Gate", "Training, round 3", "Gate"):
        with forecast.task(title, 1) as advance:
            advance(1)
        percents.append(forecast.now()[1])
    # A stage that comes again takes 15% of what is left of the present one.
    assert percents == [40, 50, 79, 82, 90]
